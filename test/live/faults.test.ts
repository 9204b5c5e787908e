// What can go wrong around saved memory, on the tier that is quick enough to try it often.
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { bootPaths } from "../../src/host/machines/boot-record.ts";
import { eventually } from "../../src/lib/waiting.ts";
import { add, running, startCounter } from "../conformance/fixtures.ts";
import { PATIENCE, sh, type TestServer, testWith } from "../harness/index.ts";

const test = testWith({ runtimes: true });
const SMALL = { isolation: "gvisor", cpus: 1, memory: "256M" } as const;

async function savedOnDisks({ home }: TestServer): Promise<string[]> {
  const disks = join(home.pool, "disks");
  return (await readdir(disks)).filter((disk) => existsSync(join(disks, disk, "live")));
}

/** Kills the server as soon as a request has got this far, and starts it again. */
async function crashDuring(
  server: TestServer,
  machine: Machine,
  verb: string,
  json: object,
  when: () => Promise<boolean>,
) {
  const request = server.fetch(`/v1/machines/${machine.id}/${verb}`, { json }).catch(() => "cut off");
  expect(await eventually(when, PATIENCE.timeout)).toBe(true);
  await server.crash();
  expect(await request).toBe("cut off");
}

test("a save that fails says why, and leaves the machine running as it was", async ({ server, berth }) => {
  const machine = await berth.machines.create({ ...SMALL, disk: "64M" });
  await startCounter(machine);
  await add(machine, 7);
  async function refused(holding: string, error: object): Promise<void> {
    const holder = await machine.commands.start([
      "python3",
      "-c",
      `import os, time; ${holding}; print(flush=True); time.sleep(600)`,
    ]);
    await holder.output().next();
    for (const verb of ["fork", "archive"] as const)
      await expect(machine[verb]({ live: true })).rejects.toMatchObject(error);
    await holder.kill();
  }
  await refused(`f = open("gone", "w"); os.remove("gone")`, {
    code: "conflict",
    message: expect.stringMatching(/deleted file.*gone/),
  });
  await refused("held = os.urandom(90_000_000)", { code: "disk_full" });
  const once = await machine.commands.start("sleep 600", { once: "deploy" });
  await expect(machine.fork({ live: true })).rejects.toThrow(`command ${once.id} is to run once`);

  expect(await machine.refresh()).toMatchObject({ state: "running", live: false });
  expect(await sh(machine, "echo room > file; curl -sS 127.0.0.1:8000/1")).toBe("8");
  expect([await machine.snapshots().toArray(), await savedOnDisks(server)]).toEqual([[], []]);
});

test("the server's death in the middle of a save or a restore loses no process", async ({ server, berth }) => {
  const machine = await berth.machines.create(SMALL);
  const counter = await startCounter(machine);
  const { record, directory } = bootPaths(server.home, machine.id);
  const saving = async () =>
    (await savedOnDisks(server)).some((disk) =>
      existsSync(join(server.home.pool, "disks", disk, "live/runtime/pages.img")),
    );
  await crashDuring(server, machine, "snapshots", { live: true }, saving);
  expect(await add(machine, 1)).toBe(1);
  await crashDuring(server, machine, "archive", { live: true }, saving);
  expect(await add(machine, 1)).toBe(2);

  await machine.archive({ live: true });
  const restoring = async () =>
    (await readdir(join(directory, "state")).catch(() => [])).some((name) => name.endsWith(".state"));
  await crashDuring(server, machine, "resume", {}, restoring);
  expect(await add(machine, 1)).toBe(3);
  expect((await running(machine)).map(({ id }) => id)).toEqual([counter.id]);
  await expect.poll(() => readFile(record, "utf8"), PATIENCE).not.toContain("resuming");
  expect(await savedOnDisks(server)).toEqual([]);
});

test("saved memory is loaded on no other tier, and is dropped by a restart", async ({ berth }) => {
  const machine = await berth.machines.create({ ...SMALL, name: "kept" });
  const command = await machine.commands.start("echo kept > file; echo; sleep 600");
  await command.output().next();
  await machine.archive({ live: true });
  await machine.snapshot({ name: "warm", live: true });

  const other = await berth.machines.create({ from: "kept@warm", isolation: "container" });
  expect(other.reason).toMatch(/from its disk alone.*of the gvisor tier/);
  expect(await machine.restart()).toMatchObject({ live: false, reason: null });
  expect((await command.wait()).state).toBe("interrupted");
  for (const each of [other, machine]) expect(await sh(each, "cat file; ! pgrep sleep")).toBe("kept");

  await machine.archive();
  await expect(machine.snapshot({ live: true })).rejects.toMatchObject({ code: "machine_not_running" });
});

test("a program that forks its own machine gets one answer in every copy", async ({ berth }) => {
  const machine = await berth.machines.create({ ...SMALL, name: "root", selfFork: true });
  const waiting = `import select, socket
held = socket.create_connection(("berth.internal", 80)); events = select.epoll(); events.register(held, select.EPOLLIN)
print(flush=True); print(len(events.poll()))`;
  await (await machine.commands.start(["python3", "-c", waiting])).output().next();
  const { stdout } = await machine.exec("berth fork self --live --count 2");
  expect(stdout).toBe("root-fork-1\nroot-fork-2\n");
  for (const name of stdout.trim().split("\n")) {
    const [copy, waiter] = await berth.machines.ref(name).commands.list().toArray();
    expect(await copy?.result()).toMatchObject({ exitCode: 0, stdout });
    // A connection that was open is reported as ended, and once.
    expect((await waiter?.result())?.stdout).toBe("\n1\n");
  }
  expect(await berth.machines.list().toArray()).toHaveLength(3);
});

test("a machine that gets past the agent's limit on memory is killed whole, says so, comes back and can idle", async ({
  berth,
}) => {
  const machine = await berth.machines.create(SMALL);
  const result = await machine.exec(`pkill -STOP berth-agent; python3 -c "b'x' * 900_000_000"`);
  expect(result).toMatchObject({ state: "interrupted", reason: expect.stringContaining("out of memory") });
  await expect.poll(async () => (await machine.exec("echo back")).stdout, PATIENCE).toBe("back\n");
  // gVisor's own ticking over does not count as work.
  await machine.update({ sleepAfter: "2s" });
  await expect.poll(async () => (await machine.refresh()).state, PATIENCE).toBe("asleep");
});

test("an environment that is built live starts its machines with their services up", async ({ berth }) => {
  const web = { run: "echo started >> starts; exec python3 -m http.server 3000", port: 3000 };
  const recipe = { ...SMALL, name: "warm", live: true, env: { A: "b" }, services: { web } };
  await expect(berth.environments.build({ ...recipe, isolation: "container" })).rejects.toThrow("gvisor or microvm");
  await berth.environments.build(recipe);
  const machine = await berth.machines.create({ environment: "warm", name: "mine" });
  expect(await machine.services.list().toArray()).toMatchObject([{ name: "web", state: "ready" }]);
  expect(await sh(machine, "hostname; curl -sS 127.0.0.1:3000/starts")).toBe("mine\nstarted");
  await berth.environments.delete("warm");
});
