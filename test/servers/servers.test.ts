import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { Berth, type MachineRef } from "@berth/sdk";
import { Sandbox } from "e2b";
import pg from "pg";
import { test as base, expect } from "vitest";
import { allEnded } from "../../src/lib/waiting.ts";
import { pointClientsAt } from "../e2b/clients.ts";
import { createCounting, run } from "../effects/counting.ts";
import { PATIENCE, sh, type TestServer } from "../harness/index.ts";
import { overHttp } from "../mcp/client.ts";
import { curl } from "../network/outside.ts";
import { openSocket, serveApp, statusOf } from "../previews/visitor.ts";
import { sshUser } from "../ssh/client.ts";
import { startTwoServers, type TwoServers } from "./two-servers.ts";

const { shop, upstreams, write, bodies } = await createCounting();

const test = base.extend<{ shared: TwoServers; fleet: TwoServers }>({
  shared: [
    // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      await using fleet = await startTwoServers({ reachable: upstreams.address });
      await use(fleet);
    },
    { scope: "file" },
  ],
  async fleet({ shared }, use) {
    const { a, b } = shared;
    const before = [a, b].map((server) => server.log().length);
    await use(shared);
    await allEnded((await shared.balanced.machines.list().toArray()).map((machine) => machine.delete()));
    const said = [a, b].map((server, index) => server.log().slice(before[index]));
    expect(said.join("").match(/^.*"level":"error".*$/gm) ?? []).toEqual([]);
  },
});

const through = (server: TestServer, { id }: { id: string }) => server.berth.machines.ref(id);
const eventsOf = (machine: MachineRef, kind: string) => machine.timeline.list({ kind }).toArray();
const portOf = ({ url }: TestServer) => Number(new URL(url).port);

async function query(url: string, text: string) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** The server that has a role just now, and the other. */
async function holderOf({ a, b, postgres }: TwoServers, role: string): Promise<[TestServer, TestServer]> {
  const holder = `select name from servers, turns where key = 'role:${role}' and starts_with(queue, id)`;
  const [{ name }] = await query(postgres.url, holder);
  return name.endsWith(` ${a.pid()}`) ? [a, b] : [b, a];
}

test("every door reaches a machine through the server that did not make it", async ({ fleet: { a, b } }) => {
  const made = await a.berth.machines.create({ name: "dev" });
  const dev = through(b, made);
  await made.files.write("note", "from a");
  await made.sleep();
  expect(await sh(dev, "cat note")).toBe("from a");

  // A command that one server follows is written to, read, and killed through the other.
  const started = await made.commands.start("cat", { interactive: true });
  const command = await b.berth.commands.get(started.id);
  const output = command.output();
  await command.write("echo\n");
  expect(Buffer.from((await output.next()).value?.data ?? []).toString()).toBe("echo\n");
  expect(await command.kill()).toMatchObject({ state: "exited", signal: "SIGKILL" });
  expect((await output.next()).done).toBe(true);

  // SSH has one host key, and neither server hangs up on the other's session.
  const user = await sshUser(b, made);
  expect((await a.berth.sshKeys.gateway()).hostKey).toBe((await b.berth.sshKeys.gateway()).hostKey);
  expect(await user.sh("ssh -tt m 'sleep 3; cat note' </dev/null")).toBe("from a");

  // A preview's link, and its revocation, hold on both.
  await serveApp(made);
  const link = new URL(await made.url(3000, { expires: "1h" }));
  link.port = String(portOf(b));
  expect(await statusOf(link)).toBe(200);
  const socket = await openSocket(link.href);
  await made.previews.revoke(3000);
  expect(await statusOf(link)).toBe(401);
  await socket.closed;

  const mcp = await overHttp(b);
  expect(await mcp.call("exec", { machine: "dev", command: "cat note" })).toContain("from a");
  expect(await curl(dev, "http://berth.internal/v1/tasks/self")).toMatch(/ 200$/);

  const { key, id } = await a.berth.keys.create({ scope: "read" });
  const code = (await new Berth({ url: a.url, apiKey: key }).consoleLink()).url.split("#code=")[1];
  const signIn = await b.fetch("/console/session", {
    method: "POST",
    key: null,
    headers: { authorization: `Code ${code}` },
  });
  const { token } = await signIn.json();
  const statuses = () =>
    Promise.all([a, b].map(async (server) => (await server.fetch("/v1/machines", { key: token })).status));
  expect(await statuses()).toEqual([200, 200]);
  await a.berth.keys.delete(id);
  expect(await statuses()).toEqual([401, 401]);

  // What only the host's steward hears of is there for a reader on either, and so is a secret's mask after its end.
  const value = `tok_${randomBytes(12).toString("hex")}`;
  await a.berth.secrets.set("TOKEN", { value, hosts: ["api.example.test"] });
  await a.berth.secrets.delete("TOKEN");
  for (const [index, server] of [a, b].entries()) {
    const machine = through(server, made);
    await machine.exec(`echo ${value}; curl -s http://denied-${index}.test`);
    expect(JSON.stringify(await eventsOf(machine, "network.denied"))).toContain(`denied-${index}.test`);
    const evaluated = await server.berth.eval({ bash: "curl -s http://denied.test", allow: [shop] });
    expect(evaluated.denied).toContain("GET denied.test:80/");
  }
  expect(JSON.stringify(await eventsOf(dev, "command.ended"))).not.toContain(value);
});

test("an E2B sandbox's token, processes and watchers work through either server", async ({ fleet: { a, b } }) => {
  await pointClientsAt(a);
  const sandbox = await Sandbox.create();
  const { pid } = await sandbox.commands.run("read line; echo got $line", { background: true, stdin: true });
  const other = await Sandbox.connect(sandbox.sandboxId, { apiUrl: b.url, sandboxUrl: b.url });
  const handle = await other.commands.connect(pid);
  await other.commands.sendStdin(pid, "it\n");
  expect((await handle.wait()).stdout).toBe("got it\n");

  const headers = { "x-access-token": Reflect.get(sandbox, "envdAccessToken"), "content-type": "application/json" };
  const call = async (server: TestServer, method: string, json: object) =>
    (await server.fetch(`/filesystem.Filesystem/${method}`, { key: null, headers, json })).json();
  const { watcherId } = await call(a, "CreateWatcher", { path: "/tmp" });
  await other.commands.run("mkdir /tmp/new");
  await expect
    .poll(async () => (await call(b, "GetWatcherEvents", { watcherId })).events, PATIENCE)
    .toContainEqual({ name: "new", type: "EVENT_TYPE_CREATE" });
  expect(await call(b, "RemoveWatcher", { watcherId })).toEqual({});
  for (const server of [a, b])
    expect(await call(server, "GetWatcherEvents", { watcherId })).toMatchObject({ code: "not_found" });
});

test("use through one server keeps a machine from being put to sleep by the other", async ({ fleet }) => {
  const [, other] = await holderOf(fleet, "steward:only");
  const [commanded, uploading, idle] = await allEnded(
    [1, 2, 3].map(() => other.berth.machines.create({ sleepAfter: "1h" })),
  );
  const command = await commanded.commands.start("read line", { interactive: true });
  const content = new PassThrough();
  const upload = uploading.files.write("/tmp/slow", content);
  content.write("begun");
  await expect
    .poll(() => sh(uploading, "find /proc/[0-9]*/fd -lname '/tmp/*' 2>/dev/null || :"), PATIENCE)
    .not.toBe("");
  const sleeps = () =>
    Promise.all([commanded, uploading, idle].map(async (each) => (await eventsOf(each, "machine.slept")).length));

  // The idle one's longer time shows that the others' has passed.
  await allEnded([commanded, uploading].map((machine) => machine.update({ sleepAfter: 1 })));
  await idle.update({ sleepAfter: 3 });
  await expect.poll(async () => (await sleeps())[2], PATIENCE).toBe(1);
  expect(await sleeps()).toEqual([0, 0, 1]);
  content.end();
  await allEnded([upload, command.write("\n")]);
  await expect.poll(sleeps, PATIENCE).toEqual([1, 1, 1]);
});

test("what is to happen once happens once when both servers are asked at the same time", async ({
  fleet: { a, b, host },
}) => {
  const race = <T>(work: (server: TestServer) => Promise<T>) => allEnded([a, b, a, b].map(work));
  const distinct = (things: { id: string }[]) => new Set(things.map(({ id }) => id)).size;

  const writeRules = [{ rule: shop, writes: "ask" as const, wait: 0 }];
  const found = await race(({ berth }) => berth.machines.getOrCreate({ name: "dev", allow: [shop], writeRules }));
  expect([distinct(found.map(({ machine }) => machine)), found.filter(({ created }) => created).length]).toEqual([
    1, 1,
  ]);
  const dev = found[0].machine;

  for (const options of [{ key: "k" }, { once: "o" }]) {
    const results = await race((server) => through(server, dev).exec("echo ran | tee -a runs", options));
    expect([distinct(results), ...results.map(({ stdout }) => stdout)]).toEqual([
      1,
      "ran\n",
      "ran\n",
      "ran\n",
      "ran\n",
    ]);
  }
  const repeat = (path: string, json: object) =>
    race(async (server) => (await server.fetch(`/v1${path}`, { json, headers: { "idempotency-key": path } })).json());
  expect(distinct(await repeat("/machines/dev/exec", { shell: "echo ran >> runs" }))).toBe(1);
  expect(distinct(await repeat("/machines/dev/snapshots", {}))).toBe(1);
  expect([await sh(dev, "wc -l < runs"), (await dev.snapshots().toArray()).length]).toEqual(["3", 1]);

  await run(dev, write("POST", "/mail", "one"));
  const [held] = await dev.effects({ pending: true }).toArray();
  await Promise.allSettled([a, b, a, b].map(({ berth }) => berth.effects.approve(held)));
  expect([await run(dev, write("POST", "/mail", "one")), bodies()]).toEqual([["#1 200 replayed"], ["one"]]);

  // A deletion cuts short the other server's clean stop, which this service would drag out.
  await sh(dev, "systemd-run -p TimeoutStopSec=1h -p KillSignal=CONT sleep 1h");
  const command = await through(a, dev).commands.start("sleep 1h");
  const restart = Promise.allSettled([through(a, dev).restart()]);
  await expect.poll(async () => (await dev.refresh()).state, PATIENCE).toBe("stopping");
  await through(b, dev).delete();
  expect(await restart).toMatchObject([{ reason: { code: "not_found" } }]);
  expect((await command.wait()).state).not.toBe("running");
  expect(readdirSync(join(host.home.pool, "disks"))).toEqual([]);
});

test("a server is killed under load, and nothing is lost or repeated", async ({ fleet }) => {
  const { balanced, host } = fleet;
  const [victim, survivor] = await holderOf(fleet, "steward:only");
  const writeRules = [{ rule: shop, writes: "once" as const, wait: 0 }];
  const [dev, stopping] = await allEnded([
    balanced.machines.create({ allow: [shop], writeRules }),
    balanced.machines.create(),
  ]);
  const brief = await victim.berth.machines.create({ ephemeral: true });
  const untilGo = "echo before; until [ -e go ]; do sleep 0.1; done; echo after; exit 7";
  const waiting = await allEnded([dev, brief].map((machine) => through(victim, machine).commands.start(untilGo)));
  await sh(stopping, "systemd-run -p TimeoutStopSec=3 -p KillSignal=CONT sleep 1h");

  const results: { number: number; state: string; exitCode: number | null; stdout: string }[] = [];
  let [next, enough] = [0, Infinity];
  async function work(): Promise<void> {
    while (results.length < enough) {
      const number = next++;
      results.push({ number, ...(await dev.exec(`echo ${number} | tee -a runs; exit ${number % 100}`)) });
    }
  }
  const load = allEnded(Array.from({ length: 8 }, work));
  await expect.poll(() => results.length, PATIENCE).toBeGreaterThan(20);
  // Its client does not come back, so it is for the survivor to finish.
  victim.fetch(`/v1/machines/${stopping.id}/restart`, { json: {} }).catch(() => undefined);
  const begun = "select id from machines where state = 'stopping' or generation > 1";
  await expect.poll(() => query(fleet.postgres.url, begun), PATIENCE).toHaveLength(1);
  // As if it were also making a disk.
  const halfMade = "d-0000000000000000";
  execFileSync("btrfs", ["-q", "subvolume", "create", join(host.home.pool, "disks", halfMade)]);
  await query(
    fleet.postgres.url,
    `insert into "inTransit" (id) values ('${halfMade}');
     insert into holdings (id, host, kind, fate, fetched) values ('${halfMade}', 'only', 'disk', 'keep', 0)`,
  );
  await victim.stop("SIGKILL");
  enough = results.length + 40;
  await load;

  // One that was cut off between its record and its start says so, and is not started by a retry.
  const ran = results.filter(({ state }) => state === "exited").sort((x, y) => x.number - y.number);
  expect(results.length - ran.length).toBeLessThanOrEqual(8);
  expect(ran).toMatchObject(ran.map(({ number }) => ({ exitCode: number % 100, stdout: `${number}\n` })));
  expect(await sh(dev, "sort -n runs")).toBe(ran.map(({ number }) => number).join("\n"));

  for (const machine of [dev, brief]) await through(survivor, machine).commands.start("touch go");
  for (const { id } of waiting)
    expect(await (await balanced.commands.get(id)).result()).toMatchObject({ exitCode: 7, stdout: "before\nafter\n" });
  const states = async () => (await survivor.berth.machines.list().toArray()).map(({ state }) => state);
  await expect.poll(states, PATIENCE).toEqual(["running", "running"]);
  await expect.poll(() => readdirSync(join(host.home.pool, "disks")).length, PATIENCE).toBe(2);

  // The survivor has the ledger and the inside door now.
  expect(await run(dev, write("POST", "/mail", "two"), write("POST", "/mail", "three"))).toEqual([
    "#1 200 sent",
    "#2 200 sent",
  ]);
  expect(await curl(dev, "http://berth.internal/v1/tasks/self")).toMatch(/ 200$/);
  const idsIn = async (kind: string) => (await eventsOf(dev, kind)).map(({ data }) => String(data.commandId)).sort();
  const [started, ended] = [await idsIn("command.started"), await idsIn("command.ended")];
  expect([ended, new Set(ended).size]).toEqual([started, started.length]);
  expect(await survivor.berth.timeline.verify()).toMatchObject({ intact: true });

  // With an empty place for the first key, it replaces nothing. Nor does it disturb what is running.
  const running = await through(survivor, dev).commands.start("read line; echo $line", { interactive: true });
  rmSync(victim.home.adminKey);
  await victim.start();
  await (await victim.berth.commands.get(running.id)).write("still\n");
  expect([(await running.result()).stdout, existsSync(victim.home.adminKey)]).toEqual(["still\n", false]);
});

test("a server with another vault key is refused, and one that loses its session stops", async ({ shared: fleet }) => {
  const wrong = `berth-vault-key-v1 ${randomBytes(32).toString("hex")}\n`;
  await expect(fleet.another({ "vault.key": wrong })).rejects.toThrow(/vault.key is not the one that the database's/);

  const [leader, other] = await holderOf(fleet, "leader");
  const doomed = await other.berth.machines.create({ ttl: "1h" });
  const id = `(select split_part(queue, ' ', 1) from turns where key = 'role:leader')`;
  await query(
    fleet.postgres.url,
    `select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'berth server ' || ${id}`,
  );
  await expect.poll(() => leader.log(), PATIENCE).toMatch(/"fatal".*lost its session with the database/);
  await expect(leader.fetch("/healthz")).rejects.toThrow("fetch failed");
  // Only a leader deletes what has expired.
  await doomed.update({ ttl: 1 });
  await expect.poll(() => other.berth.machines.list().toArray(), PATIENCE).toEqual([]);
});
