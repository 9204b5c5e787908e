import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../src/gateway/limits.ts";
import { run } from "../../src/lib/programs.ts";
import { createWorld, PLACEHOLDER, PORTS, SECRET, token } from "./world/index.ts";

const world = await createWorld();
const { upstreams, host, layout } = world;
const [api, www, other, mirror] = [host("api"), host("www"), host("other"), host("mirror")];
const soon = (check: () => unknown) => vi.waitFor(check, { timeout: 15_000 });
const descriptors = async () => (await readdir(`/proc/${await world.gatewayPid()}/fd`)).length;

test("the gateway has no privilege and a cgroup of its own, and stores no secret", async () => {
  const machine = await world.machine({ secrets: [token(api)] });
  expect(await machine.curl("-H", `Authorization: ${PLACEHOLDER}`, `https://${api}/`)).toBe("hello 200");
  const process = `/proc/${await world.gatewayPid()}`;
  for (const thread of await readdir(`${process}/task`)) {
    const status = await readFile(`${process}/task/${thread}/status`, "utf8");
    expect(status).toMatch(/^Uid:(\t6\d{4}){4}$.*^CapPrm:\t0+$.*^NoNewPrivs:\t1$/ms);
  }
  expect(await readFile(`${process}/cgroup`, "utf8")).toContain(`0::/${layout.cgroup}\n`);
  const files = [
    `${process}/environ`,
    `${process}/cmdline`,
    ...(await readdir(layout.stored)).map((name) => join(layout.stored, name)),
  ];
  for (const file of files) expect(await readFile(file, "utf8")).not.toContain(SECRET);
});

test("downloads survive a restart of the server, and decisions made meanwhile are reported", async () => {
  const machine = await world.machine({ allow: [www], secrets: [token(api)] });
  const streams = [www, api].map((name) => machine.start("curl", "-sN", `https://${name}/held`));
  await soon(() => expect(streams.every((each) => each.output() !== "")).toBe(true));
  const pid = await world.gatewayPid();
  await world.restartServer({}, () =>
    machine.exec("curl", "-s", `http://${other}/same#[1-3]`, `http://${www}/[1-400]`),
  );
  await world.network().adopt(machine);
  upstreams.release();
  for (const { done } of streams)
    expect(await done).toMatchObject({ code: 0, stdout: "data: first\n\ndata: last\n\n" });
  expect(await world.gatewayPid()).toBe(pid);
  const events = await machine.events();
  expect(events.some(({ kind }) => kind === "dropped")).toBe(true);
  expect(events).toContainEqual(expect.objectContaining({ kind: "denied", target: `GET ${other}:80/same`, count: 3 }));
  const counted = events.filter(
    (event) => event.kind === "dropped" || (event.kind === "allowed" && event.protocol === "http"),
  );
  expect(counted.reduce((sum, { count }) => sum + count, 0)).toBe(400);
});

test("a dead gateway is a closed network, and the next one knows the same addresses", async () => {
  const machine = await world.machine({ allow: [`${api}:*`] });
  const [cached] = (await machine.exec("getent", "ahostsv4", api)).stdout.split(" ");
  const greet = async () => (await machine.sh("head -1 </dev/tcp/$1/$2", cached!, `${PORTS.greeter}`)).stdout;
  await world.restartServer({}, async () => {
    process.kill(await world.gatewayPid(), "SIGKILL");
    await soon(async () => expect(await greet()).toBe(""));
  });
  await world.network().adopt(machine);
  expect(await greet()).toBe("220 ready\r\n");

  const pid = await world.gatewayPid();
  process.kill(pid, "SIGKILL");
  await soon(async () => expect([await greet(), (await world.gatewayPid()) === pid]).toEqual(["220 ready\r\n", false]));
});

test("twenty machines attach at once, and detaching leaves nothing", async () => {
  const before = await descriptors();
  const machines = await Promise.all(Array.from({ length: 20 }, () => world.machine({ allow: [api] })));
  expect(await machines[19]!.curl(`http://${api}/`)).toBe("hello 200");
  await Promise.all([...machines, ...machines].map(({ machineId }) => world.network().detach(machineId)));
  expect(await readdir(layout.namespaces)).toEqual([]);
  await soon(async () => expect(await descriptors()).toBeLessThanOrEqual(before + 2));
  await soon(async () => expect((await machines[19]!.exec("ip", "-br", "link")).stdout).not.toContain("eth0"));
});

test("a malformed rule changes nothing, and a failed attach leaves nothing", async () => {
  const machine = await world.machine({ allow: [api] });
  await expect(machine.setPolicy({ allow: ["https://x.test"] })).rejects.toMatchObject({ code: "invalid_argument" });
  expect(await machine.curl(`http://${api}/`)).toBe("hello 200");
  await expect(
    world.network().attach({ machineId: "gone", namespacePath: "/proc/0/ns/net", policy: machine.policy }),
  ).rejects.toThrow();
  expect(existsSync(layout.namespaceOf("gone"))).toBe(false);
});

test("a machine at its limits does not starve another", async () => {
  const [greedy, modest] = [await world.machine({ allow: [api] }), await world.machine({ allow: [api] })];
  expect(await greedy.curl("-H", `X-Big: ${"x".repeat(LIMITS.headerBytes)}`, `http://${api}/`)).toBe(" 431");
  const hog = greedy.start(
    "python3",
    "-uc",
    `
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
address = socket.gethostbyname(sys.argv[1])
held = [socket.create_connection((address, 80)) for _ in range(int(sys.argv[2]))]
print("full"); sys.stdin.read()`,
    api,
    `${LIMITS.connections}`,
  );
  await soon(() => expect(hog.output()).toBe("full\n"));
  expect(await greedy.curl(`http://${api}/`)).toBe(" 000");
  expect(await modest.curl(`http://${api}/`)).toBe("hello 200");
  expect((await greedy.denials()).at(-1)?.reason).toContain("limit of connections");
  hog.child.stdin.end();
  await soon(async () => expect(await greedy.curl(`http://${api}/`)).toBe("hello 200"));
});

test("garbage on any port harms nothing and leaks nothing", async () => {
  const machine = await world.machine({ allow: [`${www}:*`], secrets: [token(api)] });
  const [pid, before] = [await world.gatewayPid(), await descriptors()];
  const fuzzed = await machine.python(
    `
import random, socket, ssl, struct, sys
random.seed(4)
context = ssl.create_default_context(); context.set_alpn_protocols(["h2", "http/1.1"])
plain = ssl.create_default_context()
def hello(name):
    out = ssl.MemoryBIO()
    try: context.wrap_bio(ssl.MemoryBIO(), out, server_hostname=name).do_handshake()
    except ssl.SSLWantReadError: return out.read()
def mutate(data):
    data = bytearray(data)
    for _ in range(random.randrange(3)): data[random.randrange(len(data))] = random.randrange(256)
    return bytes(data[:random.choice([len(data), len(data), random.randrange(1, len(data))])])
def seeds(name):
    host = name.encode(); block = b"\\x82\\x87\\x84\\x41" + bytes([len(host)]) + host
    return [hello(name), random.randbytes(300),
        b"POST /digest HTTP/1.1\\r\\nHost: " + host + b"\\r\\nTransfer-Encoding: chunked\\r\\n\\r\\n2\\r\\nhi\\r\\n0\\r\\nA: b\\r\\n\\r\\n",
        b"GET / HTTP/1.1\\r\\nHost: " + host + b"\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\nmore",
        b"PRI * HTTP/2.0\\r\\n\\r\\nSM\\r\\n\\r\\n\\0\\0\\0\\4\\0\\0\\0\\0\\0\\0\\0" + bytes([len(block)]) + b"\\1\\5\\0\\0\\0\\1" + block]
query = b"\\0\\1\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\3api\\4test\\0\\0\\1\\0\\1"
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for _ in range(600):
    name = random.choice(sys.argv[1:]); port = random.choice([80, 443, 443, 7007, 53])
    udp.sendto(mutate(query), ("198.19.255.1", 53))
    try:
        s = socket.create_connection(("198.19.255.1" if port == 53 else name, port), 5)
        if port == 443 and random.random() < 0.5: s = random.choice([context, plain]).wrap_socket(s, server_hostname=name)
        if random.random() < 0.5: s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        s.sendall(mutate(bytes([0, len(query)]) + query if port == 53 else random.choice(seeds(name))))
        s.settimeout(random.choice([0.0001, 0.005])); s.recv(100)
    except OSError: pass
    s.close()
print("done")`,
    api,
    www,
    other,
  );
  expect(fuzzed).toMatchObject({ stdout: "done\n" });
  expect(await machine.curl(`https://${api}/`)).toBe("hello 200");
  expect(await world.gatewayPid()).toBe(pid);
  await soon(async () => expect(await descriptors()).toBeLessThanOrEqual(before + 2));
});

test("the host's proxy is used, except where NO_PROXY says not to", async () => {
  const asked: string[] = [];
  const note = ({ method, url, headers }: IncomingMessage) =>
    asked.push(`${method} ${url} ${atob(headers["proxy-authorization"]!.slice(6))}`);
  const proxy = createServer((request, response) => note(request) && response.end("proxied"));
  proxy.on("connect", (request, client) => {
    note(request);
    const upstream = connect(Number(request.url!.split(":")[1]), upstreams.address);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client
      .on("error", () => upstream.destroy())
      .pipe(upstream)
      .on("error", () => client.destroy())
      .pipe(client);
  });
  await once(proxy.listen(3128, upstreams.address), "listening");
  onTestFinished(() => void proxy.close());
  const url = `http://me:p%40ss@${upstreams.address}:3128`;
  await world.restartServer({ env: { HTTPS_PROXY: url, HTTP_PROXY: url, NO_PROXY: `x.test, .${other}` } });

  const outside = host("only-the-proxy-knows");
  const machine = await world.machine({ allow: [outside, other, `${www}:${PORTS.greeter}`], secrets: [token(api)] });
  for (const name of [outside, api, other]) expect(await machine.curl(`https://${name}/`)).toBe("hello 200");
  expect(await machine.curl(`http://${outside}/a`)).toBe("proxied 200");
  expect((await machine.sh("head -1 </dev/tcp/$1/$2", www, `${PORTS.greeter}`)).stdout).toBe("220 ready\r\n");
  const expected = [
    `CONNECT ${outside}:443`,
    `CONNECT ${api}:443`,
    `GET http://${outside}/a`,
    `CONNECT ${www}:${PORTS.greeter}`,
  ];
  expect(asked).toEqual(expected.map((line) => `${line} me:p@ss`));

  // Whatever Host says, the proxy is sent to the host and port that the rule allows.
  const address = "198.51.100.8";
  await world.restartServer({ env: { HTTP_PROXY: url }, allowPrivate: [address] });
  await machine.setPolicy({ allow: [address, `${outside}:8080`] });
  asked.length = 0;
  await machine.curl("-H", `Host: ${www}`, `http://${address}/b`);
  await machine.curl("-H", `Host: ${outside}`, `http://${outside}:8080/c`);
  expect(asked).toEqual([`GET http://${address}/b me:p@ss`, `GET http://${outside}:8080/c me:p@ss`]);
});

test("a preset follows the host's client to a private mirror, and leaves its password behind", async () => {
  const [sources, aptConfig] = [join(world.directory, "sources.list"), join(world.directory, "apt.conf")];
  await writeFile(
    sources,
    ["stable", "stable-updates"].map((suite) => `deb http://me:hunter2@${mirror}/debian ${suite} main\n`),
  );
  await writeFile(
    aptConfig,
    `Dir::Etc::SourceList "${sources}"; Dir::Etc::SourceParts "/none"; Dir::Cache ""; Dir::State::Lists "${world.directory}";\n`,
  );
  const env = {
    PATH: process.env.PATH,
    HOME: world.directory,
    APT_CONFIG: aptConfig,
    npm_config_registry: `https://${mirror}/npm/`,
    PIP_CONFIG_FILE: "/dev/null",
    PIP_INDEX_URL: `https://me:hunter2@${mirror}:8443/simple`,
  };
  await world.restartServer({ env, allowPrivate: [] });
  const presets = ["@apt", "@npm", "@pip"];
  expect(await Promise.all(presets.map((name) => world.network().expandPreset(name)))).toEqual([
    [mirror],
    [mirror],
    [`${mirror}:8443`],
  ]);

  const machine = await world.machine({ allow: [...presets, api] });
  expect(await machine.curl(`https://${mirror}/`)).toBe("hello 200");
  expect(await machine.curl(`https://${api}/`)).toMatch(/loopback.* 403$/s);
  const npm = (await run("sh", ["-c", "command -v npm"])).trim();
  expect((await machine.exec(npm, "config", "get", "registry", "--no-update-notifier")).stdout).toBe(
    `https://${mirror}/npm/\n`,
  );
  const setup = JSON.stringify(await world.network().guestSetup(machine.policy));
  expect(setup).toContain(`index-url = https://${mirror}:8443/simple`);
  expect(setup).not.toContain("hunter2");

  await machine.setPolicy({});
  expect((await machine.sh('grep -r "$1" /etc/berth /etc/xdg/pip || echo gone', mirror)).stdout).toBe("gone\n");
  expect(await machine.curl(`https://${mirror}/`)).toMatch(/ 403$/);
});
