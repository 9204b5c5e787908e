// Calls about sandboxes, by the current JavaScript client and an older one, under the default settings.
import { ALL_TRAFFIC, Sandbox, SandboxNotFoundError, SandboxNotRunningError, Secret, Template, Volume } from "e2b";
import { Sandbox as OlderSandbox } from "e2b-older";
import { expect } from "vitest";
import { PATIENCE } from "../harness/index.ts";
import { createOutside } from "../network/outside.ts";
import { HEADER_SERVER, pointClientsAt, run, visit } from "./clients.ts";

const { test, host } = await createOutside();
const stateOf = async (sandbox) => (await sandbox.getInfo()).state;
const statusAt = (sandbox, label) =>
  run(sandbox, `curl -s -m 60 -o /dev/null -w '%{http_code}' https://${host(label)}/`);

test("sandboxes are listed, paused with their processes, and ended by their timeouts", async ({
  server,
  berth,
  machine,
}) => {
  await pointClientsAt(server);
  const metadata = { team: "a", "any key: &=%+": "any välue &=%41+", long: "x".repeat(5000) };
  const first = await Sandbox.create({ metadata, timeoutMs: 600_000, idempotencyKey: "one" });
  expect((await Sandbox.create({ metadata, timeoutMs: 600_000, idempotencyKey: "one" })).sandboxId).toBe(
    first.sandboxId,
  );
  const second = await Sandbox.create("debian-13", {
    metadata: { team: "b" },
    lifecycle: { onTimeout: "pause", autoResume: true },
  });
  const info = await first.getInfo();
  expect(info).toMatchObject({
    metadata,
    templateId: "base",
    state: "running",
    envdVersion: "0.6.4",
    memoryMB: expect.any(Number),
  });
  expect((await berth.machines.get(first.sandboxId)).labels).toEqual({ team: "a" });

  const ids = async (options) => (await Sandbox.list(options).nextItems()).map(({ sandboxId }) => sandboxId);
  const pages = Sandbox.list({ limit: 1 });
  expect([await pages.nextItems(), await pages.nextItems(), pages.hasNext]).toMatchObject([
    [{ sandboxId: second.sandboxId }],
    [{ sandboxId: first.sandboxId }],
    false,
  ]);
  expect(await ids({ order: "asc" })).toEqual([first.sandboxId, second.sandboxId]);
  expect(await ids({ query: { metadata: { "any key: &=%+": "any välue &=%41+" } } })).toEqual([first.sandboxId]);
  expect(await ids({ query: { template: "debian-13" } })).toEqual([second.sandboxId]);
  expect(await ids({ query: { startedAfter: info.startedAt } })).toEqual([second.sandboxId]);
  // A machine that was not made through this door is out of its reach.
  expect(await Sandbox.kill(machine.id)).toBe(false);
  await expect(Sandbox.connect(machine.id)).rejects.toThrow(SandboxNotFoundError);

  const cat = await first.commands.run("cat", { background: true, stdin: true, timeoutMs: 0 });
  expect([await first.pause(), await first.pause(), await first.isRunning()]).toEqual([true, false, false]);
  expect(await ids({ query: { state: ["paused"] } })).toEqual([first.sandboxId]);
  await expect(first.commands.run("true")).rejects.toThrow(SandboxNotRunningError);
  await expect(first.setTimeout(1000)).rejects.toThrow(SandboxNotFoundError);
  await first.connect({ timeoutMs: 900_000 });
  await cat.sendStdin("kept");
  await expect.poll(() => cat.stdout, PATIENCE).toBe("kept");
  const { endAt } = await first.getInfo();
  expect(endAt.getTime() - info.endAt.getTime()).toBeGreaterThan(299_000);
  expect((await (await first.connect({ timeoutMs: 1000 })).getInfo()).endAt).toEqual(endAt);

  await expect.poll(async () => (await first.getMetrics()).length, PATIENCE).toBeGreaterThan(1);
  const [reading] = await first.getMetrics({ start: info.startedAt, end: new Date() });
  expect(reading.memUsed).toBeGreaterThan(1e6);
  expect(reading).toMatchObject({ memTotal: info.memoryMB * 2 ** 20, cpuCount: info.cpuCount });
  expect(await first.getMetrics({ end: new Date(1e12) })).toEqual([]);

  // What was paused and then woken by another door is paused again, and not deleted.
  await first.files.write("kept", "on disk");
  await first.pause({ mode: "filesystem" });
  await (await berth.machines.get(first.sandboxId)).resume();
  expect([await first.files.read("kept"), await first.commands.list()]).toEqual(["on disk", []]);
  await first.setTimeout(1000);
  await expect.poll(() => stateOf(first), PATIENCE).toBe("paused");

  await first.connect();
  await Promise.all([first.setTimeout(2000), second.setTimeout(2000)]);
  await server.crash();
  await expect.poll(() => ids({ query: { state: ["running"] } }), PATIENCE).toEqual([]);
  await expect(first.getInfo()).rejects.toThrow(SandboxNotFoundError);
  expect([await first.isRunning(), await first.kill()]).toEqual([false, false]);
  await expect.poll(() => stateOf(second), PATIENCE).toBe("paused");
  expect([await run(second, "echo woken"), await stateOf(second)]).toEqual(["woken", "running"]);
  await expect
    .poll(async () => (await second.getInfo()).endAt.getTime() - Date.now(), PATIENCE)
    .toBeGreaterThan(200_000);
  expect(await second.kill()).toBe(true);
});

test("snapshots and forks copy the disk, and say that they did no more", async ({ server, berth: _ }) => {
  const { E2B_API_KEY } = await pointClientsAt(server);
  const parent = await Sandbox.create({ envs: { A: "1" }, metadata: { of: "parent" } });
  await parent.commands.run("sleep 600", { background: true });
  await parent.files.write("f", "first");
  const unnamed = await parent.createSnapshot();
  expect(unnamed).toEqual({ snapshotId: expect.stringMatching(/^s-\w+:disk-only$/), names: [] });
  await parent.createSnapshot({ name: "team/ready" });
  await parent.files.write("f", "second");
  expect((await parent.createSnapshot({ name: "team/ready" })).names).toEqual(["team/ready"]);

  const [fork] = await parent.fork();
  await parent.files.write("f", "third");
  expect([await run(fork, "echo $A $(cat f)"), await fork.commands.list()]).toEqual(["1 second", []]);
  expect((await fork.getInfo()).metadata).toEqual({ of: "parent" });
  const raw = await fetch(`${server.url}/sandboxes/${parent.sandboxId}/fork`, {
    method: "POST",
    headers: { "x-api-key": E2B_API_KEY },
  });
  expect(raw.headers.get("berth-warning")).toMatch(/^disk only/);
  expect(await raw.json()).toMatchObject([{ memory: false, warning: expect.stringMatching(/^disk only/) }]);

  expect(await parent.listSnapshots().nextItems()).toHaveLength(3);
  expect(await fork.listSnapshots().nextItems()).toEqual([]);
  await parent.kill();
  expect(await (await Sandbox.create(unnamed.snapshotId)).files.read("f")).toBe("first");
  expect(await (await Sandbox.create("team/ready")).files.read("f")).toBe("second");
  expect([await Template.exists("team/ready"), await Template.exists("base")]).toEqual([true, true]);
  expect([await Sandbox.deleteSnapshot("team/ready"), await Sandbox.deleteSnapshot("team/ready")]).toEqual([
    true,
    false,
  ]);
  expect(await Sandbox.listSnapshots().nextItems()).toEqual([unnamed]);
  expect(await Template.exists("team/ready")).toBe(false);
  await expect(Sandbox.create("team/ready")).rejects.toThrow(/no template "team\/ready".*berth env build/);
});

test("the network and the ports are closed until somebody names what to open", async ({ server, berth }) => {
  await pointClientsAt(server);
  const sandbox = await Sandbox.create({ allowInternetAccess: true });
  expect([await statusAt(sandbox, "api"), (await sandbox.getInfo()).allowInternetAccess]).toEqual(["403", false]);
  for (const wide of [{ allowInternetAccess: true }, { allowOut: [ALL_TRAFFIC] }, { allowOut: ["*"] }])
    await expect(sandbox.updateNetwork(wide)).rejects.toThrow(/e2b\.openNetwork/);
  await sandbox.updateNetwork({ allowOut: [host("api")], denyOut: [ALL_TRAFFIC] });
  expect([await statusAt(sandbox, "api"), await statusAt(sandbox, "www")]).toEqual(["200", "403"]);
  const machine = await berth.machines.get(sandbox.sandboxId);
  await machine.network.deny(host("other"));
  await sandbox.updateNetwork({ allowOut: [host("www")] });
  expect([await statusAt(sandbox, "api"), await statusAt(sandbox, "www")]).toEqual(["403", "200"]);
  expect((await machine.network.show()).deny).toEqual([host("other")]);
  expect((await sandbox.getInfo()).network).toMatchObject({ allowOut: [host("www")], allowPublicTraffic: false });

  const open = await Sandbox.create({ network: { allowPublicTraffic: true } });
  for (const each of [sandbox, open]) await each.commands.run(HEADER_SERVER, { background: true });
  expect(await visit(server, open.getHost(8000))).toMatchObject({ status: 200 });
  const withToken = (token) => visit(server, sandbox.getHost(8000), { "e2b-traffic-access-token": token });
  expect(await visit(server, sandbox.getHost(8000))).toMatchObject({ status: 401 });
  expect(await withToken(sandbox.envdAccessToken)).toMatchObject({ status: 401 });
  expect(await withToken(sandbox.trafficAccessToken)).toEqual({
    status: 200,
    body: expect.not.stringContaining("e2b"),
  });

  const refused = [
    () => Sandbox.create({ mcp: { duckduckgo: {} } }),
    () => sandbox.updateNetwork({ rules: { [host("api")]: [{ transform: { headers: { a: "b" } } }] } }),
    () => sandbox.updateNetwork({ egressProxy: { address: `${host("api")}:1080` } }),
    () => Template.build(Template().fromBaseImage(), "mine"),
    () => Template.getTags("base"),
    () => Volume.create("data"),
    () => Secret.list().nextItems(),
  ];
  for (const call of refused) await expect(call()).rejects.toThrow(/Berth does not support E2B's .* \(hint: /);
  expect(await berth.machines.list().toArray()).toHaveLength(2);

  await berth.volumes.create({ name: "data" });
  const mounting = await Sandbox.create({ volumeMounts: { "/data": "data" } });
  expect((await berth.machines.get(mounting.sandboxId)).mounts).toMatchObject([{ source: "data", path: "/data" }]);
});

test("an older client works, with a key of its form and no open network", async ({ server, berth: _ }) => {
  await pointClientsAt(server);
  await expect(OlderSandbox.create({ apiKey: server.adminKey })).rejects.toThrow(/API key/);
  const made = await OlderSandbox.create({ metadata: { by: "older" } });
  expect(await statusAt(made, "api")).toBe("403");
  await made.files.write("d/a", "old");
  await run(made, "ln -s a d/link");
  expect(await made.pause()).toBe(true);
  const sandbox = await OlderSandbox.connect(made.sandboxId);
  expect((await sandbox.files.list("d")).map(({ name }) => name)).toEqual(["a", "link"]);
  expect(await (await fetch(await sandbox.downloadUrl("d/a"))).text()).toBe("old");
  expect(await OlderSandbox.list({ query: { metadata: { by: "older" } } }).nextItems()).toHaveLength(1);
  const first = await fetch(`${server.url}/sandboxes`, { headers: { "x-api-key": server.adminKey } });
  expect(await first.json()).toMatchObject([{ sandboxID: made.sandboxId }]);
  expect([await sandbox.kill(), await sandbox.isRunning()]).toEqual([true, false]);
  await expect(sandbox.commands.run("true")).rejects.toMatchObject({ name: "SandboxNotFoundError" });
});
