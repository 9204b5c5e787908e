import { createServer } from "node:http";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { createWorld, PORTS } from "./world/index.ts";
import { startCountingDns } from "./world/names.ts";

const world = await createWorld();
const { upstreams, host } = world;
const [api, www, other] = [host("api"), host("www"), host("other")];
const dns = await startCountingDns(world.directory);
afterAll(() => dns.close());
const soon = (check: () => unknown) => vi.waitFor(check, { timeout: 10_000 });

/** Sends the bytes, closes its side, and prints all that comes back. */
const TALK = `
import socket, sys
s = socket.create_connection((sys.argv[1], int(sys.argv[2])), 10)
try:
    s.sendall(sys.argv[3].encode()); s.shutdown(socket.SHUT_WR)
    while data := s.recv(65536): print(data.decode(), end="")
except OSError as error: print("timeout" if isinstance(error, TimeoutError) else "reset", end="")`;

test("a closed machine is told why, and how to open it", async () => {
  const machine = await world.machine({ mode: "closed", allow: [www] });
  for (const scheme of ["http", "https"]) {
    const answer = await machine.curl(`${scheme}://${api}/`);
    expect(answer).toContain(`hint: berth net mode dev allowlist && berth net allow dev ${api}\n 403`);
  }
  expect(upstreams.seen).toEqual([]);
});

test("a hint lifts all that stands in the way, and allows no more than is needed", async () => {
  const machine = await world.machine({ mode: "closed", allow: [`GET ${api}/*`], deny: [api, "api.*"] });
  expect(await machine.curl(`https://${api}/`)).toContain(
    `hint: berth net mode dev allowlist && berth net rm dev ${api} 'api.*'\n`,
  );
  await machine.setPolicy({ allow: [`${api}/one.git`] });
  expect((await machine.exec("git", "ls-remote", `https://${api}/two.git`)).stderr).toContain(
    `hint: berth net allow dev ${api}/two.git\n`,
  );
});

test("HTTPS to a port where nothing listens is told so", async () => {
  const machine = await world.machine({ allow: [`${api}:8444`] });
  expect(await machine.curl(`https://${api}:8444/`)).toMatch(/ECONNREFUSED.* 502$/s);
});

test("the server's own ports are refused, also in a range that the operator allowed", async () => {
  await world.restartServer({ listeners: [{ host: upstreams.address, port: 80 }] });
  onTestFinished(() => world.restartServer());
  const machine = await world.machine({ mode: "open", allow: [`${api}:80`] });
  expect(await machine.curl(`http://${api}/`)).toMatch(/Berth's own server.* 403$/s);
  expect(await machine.curl(`https://${api}/`)).toBe("hello 200");
});

test("an allowed name is reached with the upstream's own certificate, and no other name is", async () => {
  const machine = await world.machine({ allow: [api] });
  expect(await machine.curl(`http://${api}/`)).toBe("hello 200");
  expect(await machine.curl("--cacert", upstreams.caFile, "--capath", "/none", `https://${api}/`)).toBe("hello 200");
  expect(await machine.curl(`https://${other}/x?key=private`)).toBe(
    `machine "dev" cannot reach ${other}:443: no rule allows it\nrequest: GET ${other}:443/x\nhint: berth net allow dev ${other}\n 403`,
  );
  expect(await machine.curl(`https://${api}:8443/`)).toContain(`berth net allow dev ${api}:8443\n 403`);
  expect(upstreams.seen).toHaveLength(2);

  const denials = (await machine.denials()).filter(({ protocol }) => protocol !== "dns");
  expect(denials.map(({ target }) => target)).toEqual([`GET ${other}:443/x`, `GET ${api}:8443/`]);
  expect(await machine.events()).toContainEqual(
    expect.objectContaining({ kind: "allowed", protocol: "tls", rule: api }),
  );
  expect((await world.network().traffic()).get(machine.machineId)).toBeGreaterThan(1000);
});

test("looking up or dialling a name that no rule allows sends no query", async () => {
  const [known, unknown] = [host("in-dns"), host("stolen-data")];
  dns.records.set(known, upstreams.address);
  const machine = await world.machine({ allow: [known] });
  expect(await machine.curl(`https://${unknown}/`)).toMatch(/ 403$/);
  expect((await machine.sh('RES_OPTIONS=use-vc getent ahostsv4 "$1"', unknown)).stdout).toMatch(/^24\d\./);
  expect(await machine.curl(`https://${known}/`)).toBe("hello 200");
  expect(dns.asked).toContain(known);
  expect(dns.asked).not.toContain(unknown);
  expect(await machine.denials()).toContainEqual(expect.objectContaining({ protocol: "dns", target: unknown }));
});

test("a name that is allowed after a denial works at the address that was cached", async () => {
  const machine = await world.machine();
  const [cached = ""] = (await machine.exec("getent", "ahostsv4", www)).stdout.split(" ");
  expect((await machine.python(TALK, cached, "7007", "\x01hi")).stdout).toBe("reset");
  expect((await machine.denials()).at(-1)?.hint).toBe(`berth net allow dev ${www}:7007`);
  await machine.setPolicy({ allow: [`${www}:7007`, www] });
  expect((await machine.python(TALK, cached, "7007", "\x01hi")).stdout).toBe("\x01hibye");
  for (const [scheme, port] of [
    ["http", 80],
    ["https", 443],
  ]) {
    expect(await machine.curl("--resolve", `${www}:${port}:240.0.0.1`, `${scheme}://${www}/`)).toBe("hello 200");
  }
});

test("any TCP protocol passes: one where the server speaks first, and one that half-closes", async () => {
  const machine = await world.machine({ allow: [`${api}:*`] });
  const greeted = await machine.sh(
    `exec 3<>/dev/tcp/$1/$2; read -r a <&3; echo HELO >&3; read -r b <&3; echo "$a$b"`,
    api,
    `${PORTS.greeter}`,
  );
  expect(greeted.stdout).toBe("220 ready\rHELO\n");
  for (const text of ["", "hi", "PING\r\n", "\x16\x03not TLS", "GET /key", "\x01".repeat(100_000)]) {
    expect((await machine.python(TALK, api, `${PORTS.echo}`, text)).stdout).toBe(`${text}bye`);
  }
  expect((await machine.python(TALK, api, "7", "hi\n")).stdout).toBe("reset");
  await soon(() => expect(upstreams.openConnections()).toBe(0));
});

test("methods and paths are matched in every reading, and forwarded as sent", async () => {
  const machine = await world.machine({ allow: [`GET ${api}/public/*`], deny: [`${api}/public/private`] });
  const get = (path: string, ...args: string[]) => machine.curl("--path-as-is", ...args, `https://${api}${path}`);
  const allowed = ["/public/a?b=/../c", "/public/%61/./b", "/public/@scope%2fname"];
  for (const path of allowed) expect(await get(path)).toBe("hello 200");
  for (const path of [
    "/public/../x",
    "/public/%2e%2e/x",
    "/public/..%2fx",
    "/public/..\\x",
    "/public//private",
    "/public/Private/x",
  ]) {
    expect(await get(path), path).toMatch(/ 403$/);
  }
  expect(await get("/public/a", "-d", "x")).toContain(`berth net allow dev 'POST ${api}/public/a'\n 403`);
  expect(await get("/public/a", "-H", "X-HTTP-Method-Override: DELETE")).toMatch(/ 403$/);
  expect(await get("/public/private")).toContain(`berth net rm dev ${api}/public/private`);
  expect(upstreams.seen.map(({ url }) => url)).toEqual(allowed);
});

test("the name, the TLS server name and Host must agree, on every request of a connection", async () => {
  const machine = await world.machine({ allow: [`${api}/*`, www] });
  expect(await machine.curl("--connect-to", `::${www}:`, `https://${other}/`)).toMatch(/TLS hello names other.* 403$/s);
  for (const args of [[`http://${www}/`], ["--http1.1", `https://${api}/`], ["--http2", `https://${api}/`]]) {
    const format = ["-s", "-o", "/dev/null", "-w", "%{http_code}:%{num_connects} "];
    const { stdout } = await machine.exec(
      "curl",
      ...format,
      ...args,
      "--next",
      ...format,
      "-H",
      `Host: ${other}`,
      ...args,
    );
    expect(stdout).toBe("200:1 403:0 ");
  }
  // With no server name in the hello, the gateway reads the request instead.
  const nameless = `printf 'GET / HTTP/1.0\\r\\nHost: %s\\r\\n\\r\\n' "$2" | openssl s_client -quiet -noservername -connect "$1:443" | head -1`;
  expect((await machine.sh(nameless, www, other)).stdout).toContain(" 403 ");
  expect((await machine.sh(nameless, www, www)).stdout).toContain(" 200 ");
  expect(upstreams.seen.map((request) => request.host)).toEqual([www, api, api, www]);
});

test("no request is smuggled past the rules", async () => {
  const machine = await world.machine({ allow: [`${api}/ok`, www] });
  const hidden = `GET /hidden HTTP/1.1\r\nHost: ${other}\r\n\r\n`;
  const post = (fields: string, body: string) => `POST /ok HTTP/1.1\r\nHost: ${api}\r\n${fields}\r\n\r\n${body}`;
  const attempts: [string, string, RegExp][] = [
    [api, post("Content-Length: 60\r\nTransfer-Encoding: chunked", `0\r\n\r\n${hidden}`), /^HTTP\/1.1 400/],
    [api, post("Content-Length: 0\r\nContent-Length: 50", hidden), /^HTTP\/1.1 400/],
    [api, post("Transfer-Encoding: gzip, chunked", "0\r\n\r\n"), /^HTTP\/1.1 400/],
    [api, post(`Connection: content-length\r\nContent-Length: ${hidden.length}`, hidden), /^HTTP\/1.1 200/],
    [api, post("Content-Length: 0", hidden), /^HTTP\/1.1 200.*HTTP\/1.1 403/s],
    [api, post(`Host: ${other}`, ""), /^HTTP\/1.1 403/],
    [api, post("Connection: Upgrade\r\nUpgrade: h2c", hidden), /^HTTP\/1.1 200/],
    [
      www,
      `GET /no-socket HTTP/1.1\r\nHost: ${www}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n${hidden}`,
      /^HTTP\/1.1 404.*none$/s,
    ],
    [www, `GET http://${other}/hidden HTTP/1.1\r\nHost: ${www}\r\n\r\n`, /^HTTP\/1.1 403/],
    [www, `CONNECT ${other}:80 HTTP/1.1\r\nHost: ${www}\r\n\r\n${hidden}`, /^HTTP\/1.1 403/],
    [www, `\r\n${hidden}`, /^HTTP\/1.1 403/],
    [www, `junk\r\n${hidden}`, /^reset$/],
  ];
  for (const [name, text, answer] of attempts)
    expect((await machine.python(TALK, name, "80", text)).stdout, text).toMatch(answer);
  expect(new Set(upstreams.seen.map(({ url }) => url))).toEqual(new Set(["/ok", "/no-socket"]));
});

test("open mode refuses loopback that the operator did not allow, also when a name moves there", async () => {
  const [inner, moving] = [`${world.names.subnet}.2`, host("moving")];
  let reached = 0;
  const server = createServer((_, response) => response.end(`${++reached}`)).listen(80, inner);
  onTestFinished(() => void server.close());
  const machine = await world.machine({ mode: "open", deny: [other] });
  dns.records.set(moving, upstreams.address);
  expect(await machine.curl(`http://${moving}/`)).toBe("hello 200");
  dns.records.set(moving, inner);
  await world.names.add(`::ffff:${inner}`, "mapped");
  for (const url of [`http://${moving}/`, `https://${moving}/`, `http://${host("mapped")}/`]) {
    expect(await machine.curl(url)).toMatch(/a loopback address.*--allow-private.* 403$/s);
  }
  expect(reached).toBe(0);
  expect(await machine.curl(`https://${other}/`)).toMatch(/ 403$/);
  expect(await machine.curl(`https://${host("missing")}/`)).toMatch(/cannot resolve.* 502$/s);
  await machine.setPolicy({ mode: "open", deny: [`${world.names.subnet}.0/24:*`] });
  expect(await machine.curl(`https://${api}/`)).toMatch(/denies it.* 403$/s);
});

test("an address is reached by a CIDR rule, and the host's own is refused until the operator allows it", async () => {
  // A documentation address, put on this namespace's own loopback.
  const address = "198.51.100.7";
  await run("ip", ["address", "add", `${address}/32`, "dev", "lo"]);
  const server = createServer((_, response) => response.end("by address")).listen(8080, address);
  onTestFinished(async () => {
    server.close();
    await run("ip", ["address", "delete", `${address}/32`, "dev", "lo"]);
  });
  const url = `http://${address}:8080/`;
  const machine = await world.machine({ allow: [`${api}:8080`, "198.51.100.0/24:8080"], deny: [`${other}:*`] });
  expect(await machine.curl(url)).toMatch(/--allow-private.* 403$/s);
  await world.restartServer({ allowPrivate: [address, upstreams.address] });
  expect(await machine.curl(url)).toBe("by address 200");
  expect(await machine.curl(url, "-H", `Host: ${other}`)).toMatch(/denies it.* 403$/s);
  await machine.setPolicy({ allow: [`${api}:8080`] });
  expect(await machine.curl(url, "-H", `Host: ${api}`)).toMatch(/no rule allows it.* 403$/s);
});

test("a change of rules cuts the connections that it forbids, and only those", async () => {
  const machine = await world.machine({ allow: [api, `${www}/*`, other] });
  const urls = [`https://${api}`, `http://${api}`, `https://${www}`, `https://${other}`, `http://${other}`];
  const streams = urls.map((url) => machine.start("curl", "-sN", `${url}/held`));
  await soon(() => expect(streams.map((each) => each.output())).toEqual(urls.map(() => "data: first\n\n")));
  await machine.setPolicy({ allow: [other, `${www}/*`], deny: [`${www}/held`] });
  upstreams.release();
  const results = await Promise.all(streams.map((each) => each.done));
  expect(results.map(({ code, stdout }) => [code === 0, stdout.includes("last")])).toEqual(
    [false, false, false, true, true].map((survives) => [survives, survives]),
  );
});

test("UDP, ping and IPv6 fail at once", async () => {
  const machine = await world.machine({ allow: [`${api}:*`] });
  const { stdout } = await machine.python(
    `
import socket, sys
open("/proc/sys/net/ipv4/ping_group_range", "w").write("0 0")
for family, protocol, host in [(socket.AF_INET, 0, sys.argv[1])] * 20 + [(socket.AF_INET, 1, sys.argv[1]), (socket.AF_INET6, 0, "2001:db8::1")]:
    try:
        s = socket.socket(family, socket.SOCK_DGRAM, protocol); s.settimeout(1)
        s.connect((host, 443)); s.send(bytes([8, 0, 0, 0, 0, 0, 0, 1])); s.recv(100); print("answered")
    except TimeoutError: print("hung")
    except OSError: print("refused")`,
    api,
  );
  expect(stdout).toBe("refused\n".repeat(22));
});
