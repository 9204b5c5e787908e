import { Berth } from "@berth/sdk";
import { expect, onTestFinished } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { startCountingDns } from "../gateway/world/names.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { createOutside, curl, PORTS } from "./outside.ts";

const { test, host, upstreams, directory } = await createOutside();
const [api, www, other] = [host("api"), host("www"), host("other")];
const hintIn = (answer: string): string => /^hint: (.*)$/m.exec(answer)?.[1] ?? `echo no hint; false`;

test("a machine is closed, and every denial's hint works as printed", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const dev = await berth.machines.create({ name: "dev" });
  async function followHint(url: string, reason: string): Promise<void> {
    const denial = await curl(dev, url);
    expect(denial).toMatch(/ 403$/);
    expect(denial).toContain(reason);
    expect(await cli.script(hintIn(denial))).toMatchObject({ code: 0 });
    expect(await curl(dev, url)).toBe("hello 200");
  }
  expect(await dev.network.show()).toEqual({
    mode: "closed",
    allow: [],
    deny: [],
    secrets: [],
    writes: null,
    writeRules: [],
    denials: [],
  });
  await followHint(`https://${api}/`, `hint: berth net allow dev ${api}\n`);
  await dev.network.deny(api);
  await followHint(`http://${api}/`, `the rule ${api} denies it`);

  await dev.network.setMode("closed");
  expect((await cli.run("net", "allow", "dev", "GET", `${www}/*`)).stderr).toContain("berth net mode dev allowlist");
  await followHint(`https://${other}/`, "its network is closed");
  await followHint(`-d x https://${www}/v1/orders`, "no rule allows it");

  const shown = await cli.ok("net", "show", "dev");
  expect(shown).toContain(`mode    allowlist\nallow   ${api}\nallow   GET ${www}/*\n`);
  expect(shown).toMatch(new RegExp(`POST ${www}:443/v1/orders +no rule allows it +berth net allow`));
});

test("create, run and update take rules, and an explicit closed overrides them", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  expect(await cli.ok("run", "--allow", api, "--", "curl", "-sS", `https://${api}/`)).toBe("hello");
  await cli.ok("create", "shut", "--net", "closed", "--allow", api.toUpperCase());
  const shut = berth.machines.ref("shut");
  expect(await curl(shut, `http://${api}/`)).toMatch(/closed.* 403$/s);
  await cli.ok("update", "shut", "--net", "open", "--deny", `${other}:*`);
  expect(await cli.json("net", "show", "shut")).toMatchObject({ mode: "open", allow: [api], deny: [`${other}:*`] });
  expect(await curl(shut, `http://${www}/`)).toBe("hello 200");
  expect(await curl(shut, `http://${other}/`)).toMatch(/ 403$/);
  // The one address that the operator allowed is the upstreams'. This is the server's own port.
  const ownPort = new URL(server.url).port;
  expect(await curl(shut, `http://198.19.255.1:${ownPort}/healthz`)).toMatch(/ 403$/);
});

test("a bad change is refused with its cause, and no part of it is made", async ({ berth }) => {
  const dev = await berth.machines.create({ allow: [api] });
  const many = (from: number) => Array.from({ length: 600 }, (_, i) => `h${from + i}.example.test`);
  await expect(dev.network.allow([www, "https://x.test"])).rejects.toMatchObject({
    code: "invalid_argument",
    field: "allow",
    hint: 'leave out "https://"',
  });
  await expect(dev.network.update({ allow: [www], remove: [other] })).rejects.toMatchObject({ code: "not_found" });
  await expect(dev.update({ allow: [www], secrets: ["absent"], pids: 999 })).rejects.toMatchObject({
    code: "not_found",
  });
  await expect(dev.network.update({ allow: many(0), deny: many(600) })).rejects.toThrow("at most 1000 rules");
  await expect(berth.machines.create({ name: "never", allow: ["@nope"] })).rejects.toThrow("no such preset");
  expect(await dev.network.show()).toMatchObject({ allow: [api], deny: [] });
  expect((await dev.refresh()).pids).not.toBe(999);
  expect(await berth.machines.list().toArray()).toHaveLength(1);
});

test("a change cuts an open connection, and reaches a sleeping machine without waking it", async ({ berth }) => {
  const dev = await berth.machines.create({ allow: [api, `${www}:${PORTS.greeter}`] });
  expect(await sh(dev, `exec 3<>/dev/tcp/${www}/${PORTS.greeter}; head -c 9 <&3`)).toBe("220 ready");
  const stream = await dev.commands.start(["curl", "-sSN", `https://${api}/held`]);
  await expect.poll(() => upstreams.seen.length, PATIENCE).toBe(1);
  await dev.network.remove(api);
  expect((await stream.result()).exitCode).not.toBe(0);

  await dev.sleep();
  await dev.network.allow(other);
  expect((await dev.refresh()).state).toBe("asleep");
  expect(await curl(dev, `https://${other}/`)).toBe("hello 200");
});

test("looking up a name that no rule allows sends no query, and other protocols fail at once", async ({ berth }) => {
  const dns = await startCountingDns(directory);
  onTestFinished(() => dns.close());
  const [known, unknown] = [host("in-dns"), host("stolen-data")];
  dns.records.set(known, upstreams.address).set(unknown, upstreams.address);
  const dev = await berth.machines.create({ allow: [known] });
  expect(await curl(dev, `http://${known}/`)).toBe("hello 200");
  expect(await curl(dev, `https://${unknown}/`)).toMatch(/ 403$/);
  expect(dns.asked).toContain(known);
  expect(dns.asked).not.toContain(unknown);

  const udp = `import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.settimeout(30); s.connect(("${known}", 443)); s.send(b"x"); s.recv(1)`;
  expect((await dev.exec(["python3", "-c", udp])).stderr).toMatch(/ConnectionRefusedError|OSError/);
  expect((await dev.exec(["ping", "-c1", "-W30", known])).stdout).toContain("+1 errors");
});

test("a download survives a crash of the server, and a denial made meanwhile is listed", async ({ server, berth }) => {
  await berth.secrets.set("DOWNLOAD", { value: "intercepts-this-host", hosts: [www] });
  const dev = await berth.machines.create({ allow: [api], secrets: ["DOWNLOAD"] });
  const download = await dev.commands.start(
    `curl -sSN https://${api}/held > a & curl -sSN https://${www}/held > b; wait; cat a b
     curl -s http://${other}/meanwhile > /dev/null; curl -s http://${api}/done`,
  );
  await expect.poll(() => upstreams.seen.length, PATIENCE).toBe(2);
  await server.crash();
  await server.stop("SIGKILL");
  upstreams.release();
  await expect.poll(() => upstreams.seen.at(-1)?.url, PATIENCE).toBe("/done");
  await server.start();
  expect(await download.result()).toMatchObject({ stdout: `${"data: first\n\ndata: last\n\n".repeat(2)}hello` });

  await dev.archive();
  expect((await dev.network.show()).denials).toMatchObject([{ target: `GET ${other}:80/meanwhile`, count: 1 }]);
});

test("traffic keeps a machine awake, and it sleeps once that ends", async ({ berth }) => {
  const dev = await berth.machines.create({ allow: [`${api}:${PORTS.echo}`] });
  // As a unit, since a command would keep it awake by itself. It uses next to no processor time.
  const chat = `import socket, time\ns = socket.create_connection(("${api}", ${PORTS.echo}))\nfor _ in range(35): s.sendall(bytes(4000)); s.recv(9000); time.sleep(0.2)\nopen("/root/done", "w")`;
  await dev.files.write("/root/chat.py", chat);
  await sh(dev, "systemctl is-system-running --wait; systemd-run python3 /root/chat.py");
  await dev.update({ sleepAfter: "3s" });
  await expect.poll(async () => (await dev.refresh()).state, PATIENCE).toBe("asleep");
  await dev.update({ sleepAfter: null });
  expect(await sh(dev, "ls /root/done")).toBe("/root/done");
});

test("a machine at its limits does not starve another, and its decisions are bounded", async ({ berth }) => {
  const [greedy, modest] = await Promise.all([0, 1].map(() => berth.machines.create({ allow: [api] })));
  expect(await curl(greedy!, `-H "X-Big: $(printf %070000d 0)" http://${api}/`)).toBe(" 431");
  await sh(greedy!, `curl -s 'http://${other}/[1-1000]' > /dev/null`);
  const hog = `import resource, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
address = socket.gethostbyname("${api}")
held = [socket.create_connection((address, 80)) for _ in range(1024)]
print("full", flush=True); time.sleep(600)`;
  await (await greedy!.commands.start(["python3", "-c", hog])).output().next();
  expect(await curl(greedy!, `http://${api}/`)).toBe(" 000");
  expect(await curl(modest!, `http://${api}/`)).toBe("hello 200");

  const { denials } = await greedy!.network.show();
  expect(denials).toHaveLength(50);
  const events = await greedy!.timeline.list({ kind: ["network.denied", "network.dropped"] }).toArray();
  expect(events.length).toBeLessThan(400);
  expect(events.reduce((sum, { data }) => sum + Number(data.count), 0)).toBeGreaterThanOrEqual(1000);
});

test("a read key only looks, and another project sees nothing", async ({ server, berth, machine }) => {
  await berth.projects.create({ name: "else" });
  await berth.secrets.set("OURS", { value: "belongs-to-default", hosts: [api] });
  const reader = new Berth({ url: server.url, apiKey: (await berth.keys.create({ scope: "read" })).key });
  const stranger = new Berth({ url: server.url, apiKey: server.adminKey, project: "else" });
  expect(await reader.machines.ref(machine.id).network.show()).toMatchObject({ mode: "closed" });
  for (const attempt of [
    () => reader.machines.ref(machine.id).network.allow(api),
    () => reader.machines.ref(machine.id).secrets.grant("OURS"),
    () => reader.secrets.set("OURS", { value: "another-value" }),
    () => reader.secrets.delete("OURS"),
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: "forbidden" });
  }
  for (const attempt of [
    () => stranger.machines.ref(machine.id).network.show(),
    () => stranger.machines.ref(machine.id).network.allow(api),
    () => stranger.machines.create({ secrets: ["OURS"] }),
    () => stranger.secrets.delete("OURS"),
  ]) {
    await expect(attempt()).rejects.toMatchObject({ code: "not_found" });
  }
  expect(await stranger.secrets.list().toArray()).toEqual([]);
  await stranger.secrets.set("OURS", { value: "belongs-to-else", hosts: [www] });
  await berth.projects.delete("else");
  expect(await berth.secrets.list().toArray()).toContainEqual(expect.objectContaining({ name: "OURS", hosts: [api] }));
});
