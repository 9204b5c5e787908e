import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { createWorld, PLACEHOLDER, PORTS, ROOT, SECRET, token } from "./world/index.ts";

const world = await createWorld();
const { upstreams, host } = world;
const [api, git, other] = [host("api"), host("git"), host("other")];
const BEARER = ["-H", `Authorization: Bearer ${PLACEHOLDER}`];
const soon = (check: () => unknown) => vi.waitFor(check, { timeout: 10_000 });
const sentAuthorizations = () => upstreams.seen.map(({ headers }) => headers.authorization);

describe.each([
  { name: "HTTP/1.1", flag: "--http1.1", origin: `https://${api}`, version: "1.1" },
  { name: "HTTP/2", flag: "--http2", origin: `https://${api}`, version: "2.0" },
  {
    name: "HTTP/2 to an HTTP/1.1 upstream",
    flag: "--http2",
    origin: `https://${api}:${PORTS.http1Only}`,
    version: "1.1",
  },
])("$name", ({ flag, origin, version }) => {
  const boot = () => world.machine({ secrets: [token(`${api}:*`)] });

  test("the upstream gets the secret, and the machine never sees it echoed", async () => {
    const machine = await boot();
    const get = (path: string, ...args: string[]) => machine.curl(flag, "--compressed", ...args, origin + path);
    for (const path of [
      "/echo",
      "/drip",
      ...["gzip", "deflate", "br", "zstd"].map((coding) => `/echo?coding=${coding}`),
    ]) {
      expect(await get(path, ...BEARER), path).toBe(`<Bearer ${PLACEHOLDER}> 200`);
    }
    expect(await get("/echo?pad=200000", ...BEARER)).toBe(
      `${"x".repeat(200_000)}<Bearer ${PLACEHOLDER.slice(0, SECRET.length)}> 200`,
    );
    expect(await get("/echo", "-I", ...BEARER)).toContain(`x-echo: Bearer ${PLACEHOLDER}\r\n`);
    expect(await machine.curl(flag, ...BEARER, `${origin}/echo?coding=UTF-8`)).toBe(`<Bearer ${PLACEHOLDER}> 200`);
    expect(await get("/echo?coding=unheard-of", ...BEARER)).toMatch(/cannot be checked.* 502$/s);
    expect(new Set(sentAuthorizations())).toEqual(new Set([`Bearer ${SECRET}`]));

    expect(await get("/echo", "-u", `me:${PLACEHOLDER}`, "-H", `X-Api-Key: ${PLACEHOLDER}`)).toBe(
      `<Basic ${btoa(`me:${PLACEHOLDER}`)}> 200`,
    );
    expect(upstreams.seen.at(-1)).toMatchObject({
      version,
      headers: { authorization: `Basic ${btoa(`me:${SECRET}`)}`, "x-api-key": SECRET },
    });
    expect(await machine.events()).toContainEqual(expect.objectContaining({ kind: "allowed", secrets: ["token"] }));
    expect(JSON.stringify(await machine.events())).not.toContain(SECRET);
  });

  test("the first event arrives before the stream ends, compressed or not", async () => {
    const machine = await boot();
    const streams = ["/held", "/held?gzip"].map((path) =>
      machine.start("curl", "-sN", "--compressed", flag, ...BEARER, origin + path),
    );
    await soon(() => expect(streams.map((each) => each.output())).toEqual(["data: first\n\n", "data: first\n\n"]));
    upstreams.release();
    for (const { done } of streams)
      expect(await done).toMatchObject({ code: 0, stdout: "data: first\n\ndata: last\n\n" });
  });

  test("bodies arrive byte for byte, and one that breaks off is not passed as whole", async () => {
    const machine = await boot();
    const { stdout } = await machine.sh(
      `head -c 5000000 /dev/urandom > up; sha256sum < up | cut -c-64
       curl -s "$1" -T up "$2/digest"; echo; curl -s "$1" -T - "$2/digest" < up; echo
       curl -s "$1" "$2/bytes?n=5000000" | cmp - <(yes berth | tr -d '\\n' | head -c 5000000) && echo same
       curl -s "$1" "$2/broken" || echo " broken"`,
      flag,
      origin,
    );
    const [sum] = stdout.split("\n");
    expect(stdout).toBe(`${sum}\n${sum}\n${sum}\nsame\nhalf broken\n`);
  });

  test("an upload that is refused still gets its answer, and one that is abandoned is not passed as whole", async () => {
    const machine = await world.machine({ allow: [`PUT ${api}:*/digest`] });
    const refused = await machine.sh('head -c 20000000 /dev/zero | curl -s "$1" -H Expect: -T - "$2/no"', flag, origin);
    expect(refused.stdout).toContain("no rule allows it");
    const upload = machine.start("curl", "-s", flag, "-T", ".", `${origin}/digest`);
    upload.child.stdin.write("half");
    await soon(() => expect(upstreams.seen).toHaveLength(1));
    upload.child.kill("SIGKILL");
    await soon(() => expect(upstreams.openConnections()).toBe(0));
    expect(upstreams.seen[0]?.wasWhole).toBeUndefined();
  });

  test("many requests share the connections, and none is left when the client goes", async () => {
    const machine = await boot();
    const { stdout } = await machine.exec("curl", "-s", flag, "-Z", "--parallel-max", "10", `${origin}/[1-200]`);
    expect(stdout).toBe("hello".repeat(200));
    await soon(() => expect(upstreams.openConnections()).toBe(0));
  });
});

test("HTTP/2 trailers pass both ways", async () => {
  const machine = await world.machine({ secrets: [token(`${api}:*`)] });
  const script = `
    import { connect } from "node:http2";
    const session = connect(process.argv[1]);
    const stream = session.request({ ":method": "POST", ":path": "/trailers", te: "trailers", authorization: process.env.TOKEN }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "x-sum": "42" })).on("trailers", (fields) => console.log(fields["x-result"]));
    stream.on("close", () => session.close()).resume().end("data");`;
  for (const origin of [
    `https://${api}`,
    `https://${api}:${PORTS.http1Only}`,
    `http://${api}:${PORTS.cleartextHttp2}`,
  ]) {
    expect(await machine.node(script, origin)).toMatchObject({ code: 0, stdout: `42 ${PLACEHOLDER}\n` });
  }
  expect(sentAuthorizations()).toEqual([SECRET, SECRET, PLACEHOLDER]);
});

test("a WebSocket works on a host that has a secret, and an echo in fragments is masked", async () => {
  const machine = await world.machine({ secrets: [token(api)] });
  const script = `
    const { WebSocket } = await import(process.argv[1]);
    const socket = new WebSocket(process.argv[2], { headers: { authorization: process.env.TOKEN } });
    const script = ["ends like the secret: s3cr3t/Value", "y".repeat(300000)];
    socket.on("message", (data) => { console.log(data.length > 99 ? data.length : String(data)); script.length ? socket.send(script.shift()) : socket.close(); });`;
  const talk = async (url: string) =>
    (await machine.node(script, join(ROOT, "node_modules/ws/wrapper.mjs"), url)).stdout;
  const rest = "\nends like the secret: s3cr3t/Value\n300000\n";
  expect(await talk(`wss://${api}/`)).toBe(PLACEHOLDER.slice(0, SECRET.length) + rest);
  expect(await talk(`ws://${api}/`)).toBe(PLACEHOLDER + rest);
  expect(sentAuthorizations()).toEqual([SECRET, PLACEHOLDER]);
  await soon(() => expect(upstreams.openConnections()).toBe(0));
});

test("the placeholder stays as it is on another host, another path, plain HTTP and unverified TLS", async () => {
  const machine = await world.machine({ allow: [`${other}/*`, api], secrets: [token(`${api}:*/v1/*`)] });
  for (const url of [
    `https://${other}/v1/a`,
    `https://${api}/v2/a`,
    `https://${api}/v1/%2e%2e/a`,
    `http://${api}/v1/a`,
  ]) {
    expect(await machine.curl(...BEARER, "--path-as-is", url)).toBe("hello 200");
  }
  expect(await machine.curl(...BEARER, `https://${api}:${PORTS.untrusted}/v1/a`)).toMatch(
    /certificate is not trusted.* 502$/s,
  );
  expect(sentAuthorizations()).toEqual(Array(4).fill(`Bearer ${PLACEHOLDER}`));
});

test("rotating and revoking apply to the next request of an open connection", async () => {
  const machine = await world.machine({ secrets: [token(api)] });
  const client = machine.start(
    "python3",
    "-uc",
    `
import http.client, os, sys
connection = http.client.HTTPSConnection(sys.argv[1]); connection.connect(); connection.auto_open = 0
for line in sys.stdin:
    connection.request("GET", "/", headers={"Authorization": os.environ["TOKEN"]})
    response = connection.getresponse(); response.read(); print(response.status)`,
    api,
  );
  const ask = (expected: string) =>
    client.child.stdin.write("\n") && soon(() => expect(client.output()).toBe(expected));
  await ask("200\n");
  await machine.setPolicy({ secrets: [{ ...token(api), value: "rotated-value" }] });
  await ask("200\n200\n");
  await machine.setPolicy({});
  await ask("200\n200\n403\n");
  expect(sentAuthorizations()).toEqual([SECRET, "rotated-value"]);
});

test("plain git clone and git push use the secret of that repository, until it is revoked", async () => {
  for (const name of ["shop.git", "else.git"])
    await run("git", ["init", "-q", "--bare", "-b", "main", join(world.directory, name)]);
  const machine = await world.machine({ secrets: [token(`${git}/shop.git`)] });
  // This is the host's git, and libcurl 7.88 garbles about 3 large pushes in 100 over HTTP/2, with or without a gateway.
  // test/network pushes over HTTP/2, with a real machine's.
  const pushed = await machine.sh(
    `git clone -q "https://$1/shop.git" a; cd a; head -c 3000000 /dev/urandom > blob; git add blob
     git -c user.name=t -c user.email=t@example.test commit -qm blob; git -c http.version=HTTP/1.1 push -q origin HEAD:main
     cd ..; git clone -q "https://$1/shop.git" b; cmp a/blob b/blob; git -C b rev-parse HEAD`,
    git,
  );
  expect(pushed).toMatchObject({
    code: 0,
    stdout: await run("git", ["-C", join(world.directory, "shop.git"), "rev-parse", "main"]),
  });
  expect((await machine.exec("git", "ls-remote", `https://${git}/shop`)).stdout).toContain("refs/heads/main");
  expect((await machine.exec("git", "ls-remote", `https://${git}/else.git`)).stderr).toContain("berth net allow dev");
  expect(
    (await machine.sh('env | grep -F "$1" || grep -rF "$1" /etc/berth /etc/gitconfig . || echo absent', SECRET)).stdout,
  ).toBe("absent\n");
  await machine.setPolicy({ allow: [git] });
  expect((await machine.exec("git", "ls-remote", `https://${git}/shop.git`)).stderr).toContain(
    "could not read Username",
  );
});

test("strict clients accept the gateway's certificates, also after update-ca-certificates", async () => {
  const machine = await world.machine({ secrets: [token(api)] });
  const verified = await machine.sh(
    `openssl s_client -connect "$1:443" </dev/null 2>/dev/null | openssl x509 > leaf.pem
     openssl x509 -in leaf.pem -noout -issuer; env -i openssl verify -x509_strict -purpose sslserver -verify_hostname "$1" -CAfile /etc/berth/ca.crt leaf.pem`,
    api,
  );
  expect(verified.stdout).toMatch(/Berth gateway.*\nleaf.pem: OK\n/);
  const python = `
import ssl, sys, urllib.request
context = ssl.create_default_context(); context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen(sys.argv[1], context=context).read().decode())`;
  expect((await machine.python(python, `https://${api}/`)).stdout).toBe("hello\n");
  expect(
    (await machine.node("console.log(await (await fetch(process.argv[1])).text())", `https://${api}/`)).stdout,
  ).toBe("hello\n");
  const bare = await machine.sh(
    'update-ca-certificates --hooksdir /none >/dev/null; env -i curl -sS "$1"',
    `https://${api}/`,
  );
  expect(bare.stdout).toBe("hello");
});
