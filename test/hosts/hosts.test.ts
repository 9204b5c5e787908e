// These run in order, on one fleet. test/fleet has the ones with Nomad and a network that is really cut.
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { Machine, NewMachine } from "@berth/sdk";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import { createSubvolume } from "../../src/host/storage/btrfs.ts";
import { type Cli, cliWith } from "../clients/cli.ts";
import { createCounting, run } from "../effects/counting.ts";
import { PATIENCE } from "../harness/index.ts";
import type { TestHost } from "../harness/remote.ts";
import { busyboxOf, tar } from "../images/archives.ts";
import { startTwoHosts } from "./two-hosts.ts";

// Each goes through many uploads and boots, which a busy host makes slow.
vi.setConfig({ testTimeout: 600_000 });

const { shop, upstreams, bodies, host: nameOf } = await createCounting();
const fleet = await startTwoHosts({ reachable: upstreams.address });
const { a, b, server } = fleet;
const { berth } = server;
let cli: Cli;
beforeEach(() => void (cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey })));
afterAll(() => fleet.disposeAsync());

const stored = (host: TestHost, area: "disks" | "snapshots") => readdirSync(join(host.home.pool, area));
const now = (machine: Machine) => berth.machines.get(machine.id);
const stateOf = async (host: string) => (await berth.hosts.get(host)).state;

// A small image that starts on one host, so that every test also has it travel.
const files = [...(await busyboxOf(server)), { name: "bin/sleep", type: "hardlink" as const, to: "bin/busybox" }];
const image = (await berth.images.import(tar(files), { name: "small" })).name;
const create = (settings: NewMachine = {}) => berth.machines.create({ memory: "1G", ...settings });
const cat = async (machine: Machine, path: string) => (await machine.exec(["cat", path])).stdout;

afterEach(async ({ task }) => {
  if (task.result?.state === "fail") console.error(server.log().slice(-3000), a.log().slice(-800), b.log().slice(-800));
  await Promise.all((await berth.machines.list().toArray()).map((machine) => machine.delete()));
  for (const { id } of await berth.snapshots.list().toArray()) await berth.snapshots.delete(id);
  await expect
    .poll(() => [a, b].flatMap((host) => [...stored(host, "disks"), ...stored(host, "snapshots")]), PATIENCE)
    .toEqual([]);
});

test("machines go where their data is, spill over through object storage, and fill the fleet exactly", async () => {
  const dev = await create({ image, env: { ODD: "\ud800" } });
  await dev.files.write("/note", "mine");
  const [near, far] = dev.host === "a" ? ["a", "b"] : ["b", "a"];
  const forks = await dev.fork({ count: 3 });
  expect([near, far].map((host) => forks.filter((fork) => fork.host === host).length)).toEqual([2, 1]);
  const abroad = forks.find((fork) => fork.host === far)!;
  await abroad.files.write("/more", "x");
  expect(await cat(abroad, "/note")).toBe("mine");
  expect(await cli.ok("diff", abroad.name)).toMatch(/\/more/);

  await dev.archive();
  const racing = await Promise.allSettled(Array.from({ length: 5 }, () => create({ image })));
  const refused = racing.filter((result) => result.status === "rejected");
  expect(refused.map(({ reason }) => reason.code)).toEqual(["no_capacity", "no_capacity"]);
  expect(refused[0]?.reason.message).toMatch(/no host can take the machine: on a, .*; on b, /);
  expect(await cli.json("hosts")).toMatchObject([a, b].map(({ name }) => ({ name, state: "ready", running: 3 })));

  await expect(dev.resume()).rejects.toMatchObject({ code: "no_capacity" });
  await abroad.delete();
  expect(await cat(dev, "/note")).toBe("mine");
  expect(await now(dev)).toMatchObject({ host: far, state: "running" });
});

test("a volume keeps its machines on its host, through a drain too", async () => {
  for (const name of ["one", "two"]) await berth.volumes.create({ name });
  const mounting = (...names: string[]) => create({ image, mounts: names.map((name) => `${name}:/${name}`) });
  const first = await mounting("one");
  const home = first.host!;
  await first.files.write("/one/note", "shared");
  const second = await mounting("one");
  expect([second.host, await cat(second, "/one/note")]).toEqual([home, "shared"]);
  await expect(berth.hosts.move(first.id)).rejects.toThrow(`volume "one" is on host "${home}"`);

  await berth.hosts.drain(home);
  await expect.poll(async () => (await berth.hosts.get(home)).drainProblem, PATIENCE).toContain("volumes do not move");
  const away = await mounting("two");
  await first.archive();
  expect([await cat(first, "/one/note"), (await now(first)).host]).toEqual(["shared", home]);
  await expect(mounting("one", "two")).rejects.toThrow("no machine can mount both");
  await Promise.all([first, second, away].map((machine) => machine.delete()));
  await expect(berth.hosts.forget(home)).rejects.toThrow('has volume "one"');
  await berth.hosts.undrain(home);
  for (const name of ["one", "two"]) await berth.volumes.delete(name);
  expect([a, b].flatMap((host) => readdirSync(join(host.home.pool, "volumes")))).toEqual([]);
});

test("a drain outlives its server, takes processes along where it can, and leaves the host empty", async () => {
  await berth.hosts.drain("b");
  const live = await create({ image, isolation: "gvisor" });
  const [cold, resting, gone] = [
    await create({ image }),
    await create({ image, memory: "256M" }),
    await create({ image, memory: "256M" }),
  ];
  const counting = await live.commands.start("echo before; while [ ! -e /go ]; do sleep 0.1; done; echo after");
  const cutOff = await cold.commands.start("echo before; sleep 600");
  await Promise.all([cold, resting, gone].map((machine) => machine.files.write("/note", machine.name)));
  const kept = await gone.snapshot("kept");
  await Promise.all([resting.archive(), gone.delete(), berth.hosts.undrain("b")]);
  await expect(berth.hosts.forget("a")).rejects.toMatchObject({ code: "in_use" });

  await cli.ok("hosts", "drain", "a", "--detach");
  await expect
    .poll(async () => (await Promise.all([live, cold].map(now))).map(({ state }) => state), {
      ...PATIENCE,
      interval: 5,
    })
    .not.toEqual(["running", "running"]);
  await server.crash();
  expect(await cli.json("hosts", "drain", "a")).toMatchObject({ draining: true, machines: 0, soleSnapshots: 0 });
  await expect
    .poll(() => Promise.all([live, cold, resting].map(now)), PATIENCE)
    .toMatchObject(["running", "running", "archived"].map((state) => ({ state, host: "b" })));
  await expect.poll(() => stored(a, "disks"), PATIENCE).toEqual([]);

  await live.files.write("/go", "");
  expect(await counting.result()).toMatchObject({ exitCode: 0, stdout: "before\nafter\n" });
  expect(await cutOff.result()).toMatchObject({ state: "interrupted", stdout: "before\n" });
  const copy = await create({ from: kept.id, memory: "256M" });
  expect([await cat(cold, "/note"), await cat(copy, "/note"), copy.host]).toEqual([cold.name, gone.name, "b"]);

  await cli.ok("hosts", "undrain", "a");
  await cold.sleep();
  await cli.ok("quota", "--memory", "256M");
  expect(await cli.json("move", cold.name)).toMatchObject({ host: "a", state: "asleep" });
  await cli.ok("quota", "--memory", "none");
  // The later one's back-up replaces that of the earlier, which is on its way.
  const twice = await Promise.all([cold, cold].map(({ id }) => berth.hosts.move(id, { to: "b" })));
  expect(twice.map(({ host }) => host)).toEqual(["b", "b"]);
});

test("a host whose process is killed goes silent by itself, and its machines come back without repeating a write", async () => {
  const lines = new Set<Socket>();
  let connections = 0;
  await using sink = createServer((socket) => {
    connections += 1;
    lines.add(
      socket
        .on("error", () => undefined)
        .on("close", () => lines.delete(socket))
        .resume(),
    );
  });
  await once(sink.listen(9000, upstreams.address), "listening");
  const far = `${nameOf("www")}:9000`;

  await berth.hosts.drain("a");
  const dev = await create({ name: "dev", image, allow: [shop, far], writes: "once" });
  const small = { image, memory: "256M" };
  await berth.volumes.create({ name: "data" });
  const [auto, doomed, idle] = [
    await create({ ...small, autoRecover: true }),
    await create({ ...small, mounts: ["data:/data"] }),
    await create(small),
  ];
  await berth.hosts.undrain("a");
  await Promise.all([dev, auto].map((machine) => machine.files.write("/note", "uploaded")));
  for (const { id } of [await dev.snapshot(), await auto.snapshot()])
    await expect.poll(async () => (await berth.snapshots.get(id)).upload?.state, PATIENCE).toBe("uploaded");
  await dev.files.write("/note", "newer");
  const mail = `wget -q -O - --post-data hello http://${shop}/mail`;
  expect(await run(dev, mail)).toEqual(["#1"]);
  const talk = `echo begun; while :; do while echo hi; do sleep 0.1; done | busybox nc ${far.replace(":", " ")}; sleep 0.1; done`;
  const talking = await dev.commands.start(talk);
  const bootOfIdle = await cat(idle, "/proc/1/stat").then((stat) => stat.split(" ")[21]);
  await expect.poll(() => lines.size, PATIENCE).toBe(1);

  await expect(dev.recover()).rejects.toMatchObject({ code: "conflict" });
  await b.stop("SIGKILL");
  await expect.poll(() => stateOf("b"), PATIENCE).toBe("lost");
  const connectionsAtLoss = connections;
  expect(lines.size).toBe(0);
  expect(await talking.wait()).toMatchObject({ state: "interrupted", reason: 'its host "b" was lost' });
  await expect
    .poll(() => now(dev), PATIENCE)
    .toMatchObject({
      state: "failed",
      reason: expect.stringMatching(/host "b" was lost; `berth recover dev` .* at 20/),
    });
  await expect(dev.exec("true")).rejects.toMatchObject({
    code: "conflict",
    hint: expect.stringContaining("berth recover"),
  });
  await expect(idle.recover()).rejects.toThrow(/never uploaded/);
  // Neither may leave a wish behind: both machines are to come back running.
  await expect(berth.hosts.move(dev.id)).rejects.toThrow('host "b" is lost');
  await expect.poll(async () => (await now(idle)).state, PATIENCE).toBe("failed");
  await expect(idle.archive()).rejects.toThrow('host "b" is lost');
  await expect.poll(async () => (await now(doomed)).reason, PATIENCE).toContain('mounts volume "data", so it waits');
  await expect(doomed.recover()).rejects.toThrow('mounts volume "data", which only host "b" has');
  await doomed.delete();
  await createSubvolume(join(a.home.pool, "disks", "d-unknown"));
  await idle.update({ labels: { changed: "meanwhile" } });
  expect((await berth.storage.prune({ leftovers: true })).removed).toContainEqual({
    kind: "leftover",
    name: "d-unknown",
    bytes: 0,
  });

  expect((await cli.run("recover", "dev")).stderr).toMatch(/dev is running on a, as it was at 20/);
  expect(
    await run(dev, "cat /note; echo", mail, "echo", `wget -q -O - --post-data later http://${shop}/later`),
  ).toEqual(["uploaded", "#1", "#2"]);
  await expect.poll(() => now(auto), PATIENCE).toMatchObject({ state: "running", host: "a" });

  await b.start();
  await expect.poll(() => now(idle), PATIENCE).toMatchObject({ state: "running", host: "b" });
  await expect.poll(() => stored(b, "disks").length, PATIENCE).toBe(1);
  expect((await cat(idle, "/proc/1/stat")).split(" ")[21]).toBe(bootOfIdle);
  expect((await talking.result()).stdout).toMatch(/^begun\n/);
  // That disk knows nothing of what the machine sent from the other host.
  expect((await cli.run("rollback", "dev", "lost-b-1")).stderr).toMatch(/cannot undo[^]*POST \S+\/later/);
  expect(await cat(dev, "/note")).toBe("newer");
  expect([connections, bodies()]).toEqual([connectionsAtLoss, ["hello", "later"]]);
  await berth.volumes.delete("data");
});

test("with no server, machines stand still once the lease ends, and then carry on as they were", async () => {
  const dev = await create({ image, autoRecover: true });
  const waiting = await dev.commands.start("while [ ! -e /go ]; do sleep 0.1; done; echo done");
  const host = dev.host === "a" ? a : b;
  const frozen = () => JSON.parse(readFileSync(join(host.home.run, "lease.json"), "utf8")).frozen;
  await server.stop("SIGKILL");
  await expect.poll(frozen, PATIENCE).toMatchObject([{ machineId: dev.id }]);
  await server.start();
  await expect.poll(frozen, PATIENCE).toEqual([]);
  await dev.files.write("/go", "");
  expect(await waiting.result()).toMatchObject({ exitCode: 0, stdout: "done\n" });
  expect(await now(dev)).toMatchObject({ state: "running", host: host.name });
});

test("an image outlasts the host that it was imported on, and a forgotten host joins anew while it is listed", async () => {
  const lone = await berth.images.import(tar([...files, { name: "lone" }]), { name: "lone" });
  const holder = (await berth.hosts.list().toArray()).find((host) => host.soleImages === 1)!;
  await expect(berth.hosts.forget(holder.name)).rejects.toMatchObject({ code: "in_use" });
  await cli.ok("hosts", "drain", holder.name);
  const dev = await create({ image: "lone" });
  expect([dev.imageDigest, dev.host === holder.name]).toEqual([lone.digest, false]);

  await cli.ok("hosts", "forget", holder.name);
  await expect.poll(() => berth.hosts.get(holder.name), PATIENCE).toMatchObject({ state: "ready", draining: false });
  await dev.export(join(cli.cwd, "file"));
  const copy = await berth.machines.import(join(cli.cwd, "file"), { name: "copy" });
  expect((await copy.exec("ls /lone")).stdout).toBe("/lone\n");
  await Promise.all([dev.delete(), copy.delete()]);
  await berth.images.delete("lone");
  expect([a, b].filter((host) => readdirSync(join(host.home.pool, "images")).includes(lone.digest))).toEqual([]);
  expect((await berth.images.list().toArray()).map(({ name }) => name)).not.toContain("lone");
});
