import { rename, rm } from "node:fs/promises";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as pause } from "node:timers/promises";
import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { oomKills, traces, trueState } from "../harness/host.ts";
import { PATIENCE, sh, startServer, test } from "../harness/index.ts";

const sequence = (count: number) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");

test("kill -9 of the server during a long command loses no output and no machine", async ({ machine, server }) => {
  const command = await machine.commands.start("for i in $(seq 600); do echo $i; sleep 0.01; done; exit 7");
  const followed = Array.fromAsync(command.output());
  for (const _ of [1, 2]) {
    await pause(500);
    await server.crash();
  }
  expect(Buffer.concat((await followed).map((chunk) => chunk.data)).toString()).toBe(sequence(600));
  expect(await command.result()).toMatchObject({ exitCode: 7, stdout: sequence(600) });
});

test("a command that ends while the server is dead keeps its output and its exit code", async ({ machine, server }) => {
  const command = await machine.commands.start("sleep 0.5; seq 500000; exit 3");
  await server.stop("SIGKILL");
  await pause(1500);
  await server.start();
  const { exitCode, stdout } = await command.result();
  expect([exitCode, stdout === sequence(500_000)]).toEqual([3, true]);
});

test("a command that runs out of memory while the server is dead has that reason, and its true end", async ({
  berth,
  server,
}) => {
  const machine = await berth.machines.create({ memory: "100M" });
  const command = await machine.commands.start("sleep 1; exec tail /dev/zero");
  await server.stop("SIGKILL");
  await expect.poll(() => oomKills(server, machine.id), PATIENCE).toBe(1);
  await pause(1000);
  const restartedAt = Date.now();
  await server.start();
  const { reason, endedAt } = await command.result();
  expect(reason).toContain("out of memory");
  expect(Date.parse(endedAt!)).toBeLessThan(restartedAt);
});

test("an exec that is in flight when the server dies runs once, and its caller gets the result", async ({
  machine,
  server,
}) => {
  const result = machine.exec("echo ran >> runs; cat; sleep 2", { stdin: "input" });
  await expect.poll(() => sh(machine, "cat runs || true"), PATIENCE).toBe("ran");
  await server.crash();
  expect(await result).toMatchObject({ exitCode: 0, stdout: "input" });
  expect(await sh(machine, "cat runs")).toBe("ran");
});

test("a machine keeps its state across kill -9 of the server", async ({ berth, server }) => {
  const [running, asleep, archived] = await Promise.all([1, 2, 3].map(() => berth.machines.create()));
  const sleeper = await asleep!.commands.start("sleep 600");
  await Promise.all([asleep!.sleep(), archived!.archive()]);
  await server.crash();

  for (const [state, machine] of Object.entries({ running, asleep, archived })) {
    expect([(await machine!.refresh()).state, await trueState(server, machine!.id)]).toEqual([state, state]);
    await sh(machine!, "true");
  }
  expect(await berth.commands.get(sleeper.id)).toMatchObject({ state: "running" });
});

test("after kill -9 in any transition, each machine is usable, its state is true, and the retry finishes the job", async ({
  berth,
  server,
}) => {
  const transitions: Record<
    string,
    { before?: (machine: Machine) => Promise<unknown>; run: (machine: Machine) => Promise<unknown>; state: string }
  > = {
    archive: { run: (machine) => machine.archive(), state: "archived" },
    resume: { before: (machine) => machine.archive(), run: (machine) => machine.resume(), state: "running" },
    restart: { run: (machine) => machine.restart(), state: "running" },
    sleep: { run: (machine) => machine.sleep(), state: "asleep" },
    wake: { before: (machine) => machine.sleep(), run: (machine) => machine.resume(), state: "running" },
    snapshot: { run: (machine) => machine.snapshot("taken"), state: "running" },
    fork: { run: (machine) => machine.fork({ name: "child" }), state: "running" },
    rollback: {
      before: (machine) => machine.snapshot("mark"),
      run: (machine) => machine.rollback("mark"),
      state: "running",
    },
  };

  for (const delay of [10, 60, 200, 500]) {
    const machines = await Promise.all(
      Object.entries(transitions).map(async ([name, transition]) => {
        const machine = await berth.machines.create({ name });
        await sh(machine, "echo kept > note");
        await transition.before?.(machine);
        return { machine, ...transition };
      }),
    );
    const doomed = await berth.machines.create();
    const work = Promise.all([
      ...machines.map(({ machine, run }) => run(machine)),
      berth.machines.create({ name: "newborn" }),
      doomed.delete(),
    ]);
    await pause(delay);
    await server.crash();
    await work;

    for (const { machine, state } of machines) {
      const about = `${machine.name}, killed after ${delay} ms`;
      // An operation that had answered before the crash is not repeated, so its machine may still be booting.
      await expect.poll(async () => (await machine.refresh()).state, { ...PATIENCE, message: about }).toBe(state);
      expect(await trueState(server, machine.id), about).toBe(state);
      expect(await sh(machine, "cat note"), about).toBe("kept");
    }
    const all = await berth.machines.list().toArray();
    expect(all.map(({ name }) => name).sort()).toEqual([...Object.keys(transitions), "child", "newborn"].sort());
    expect(await sh(berth.machines.ref("child"), "cat note")).toBe("kept");

    await Promise.all(all.map((machine) => machine.delete()));
    for (const { id } of await berth.snapshots.list().toArray()) await berth.snapshots.delete(id);
    await expect.poll(() => traces(server), PATIENCE).toEqual([]);
  }
});

test("kill -9 of the guest agent interrupts its commands, and the machine carries on", async ({ machine }) => {
  await sh(machine, "systemd-run --unit bystander sleep 600");
  const victim = await machine.commands.start("echo before; sleep 600");
  await expect.poll(async () => (await Array.fromAsync(victim.output({ follow: false }))).length, PATIENCE).toBe(1);
  await machine.exec("kill -9 $PPID");
  expect(await victim.result()).toMatchObject({ state: "interrupted", exitCode: null, stdout: "before\n" });
  expect(await sh(machine, "systemctl is-active bystander")).toBe("active");
});

test("a retry succeeds and repeats nothing, if the first try did its work and died before its answer", async () => {
  await using server = await startServer({ database: "sqlite" });
  const machine = await server.berth.machines.create({ name: "dev", allow: ["old.example.test"] });
  await machine.exec("touch from; false", { once: "job" });
  const requests = Object.entries({
    "machines/dev/network": { remove: ["old.example.test"] },
    "machines/dev/files/move": { from: "from", to: "to" },
    "tasks/dev/once/settle": { key: "job", as: "retry" },
    "machines/dev/restart": {},
  });
  async function sendAll(key: string): Promise<boolean[]> {
    const succeeded = [];
    for (const [path, json] of requests)
      succeeded.push((await server.fetch(`/v1/${path}`, { json, headers: { "idempotency-key": key + path } })).ok);
    return succeeded;
  }
  expect(await sendAll("a")).toEqual([true, true, true, true]);
  const bystander = await machine.commands.start("sleep 600");

  await server.stop("SIGKILL");
  {
    using database = new DatabaseSync(server.home.database);
    database.exec("update requests set answer = null");
  }
  await server.start();
  expect(await sendAll("a")).toEqual([true, true, true, true]);
  expect(await bystander.refresh()).toMatchObject({ state: "running" });
  // What was refused stays so.
  requests.pop();
  for (const _ of [1, 2]) expect(await sendAll("b")).toEqual([false, false, false]);
});

test("a server that finds its database gone deletes no disk", async () => {
  await using server = await startServer({ database: "sqlite" });
  const machine = await server.berth.machines.create();
  await sh(machine, "echo kept > note");
  await server.stop("SIGUSR2");

  const files = [server.home.database, `${server.home.database}-wal`];
  for (const file of files) await rename(file, `${file}.aside`);
  await server.start();
  await server.crash();
  expect(server.log()).toContain("the database does not know");
  await server.stop("SIGTERM");
  await rm(`${server.home.database}-shm`);
  for (const file of files) await rename(`${file}.aside`, file);
  await server.start();
  expect(await sh(machine, "cat note")).toBe("kept");
});
