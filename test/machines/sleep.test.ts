import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { trueState } from "../harness/host.ts";
import { PATIENCE, sh, test } from "../harness/index.ts";

const reaches = (machine: Machine, state: string) =>
  expect.poll(async () => (await machine.refresh()).state, { ...PATIENCE, message: machine.name }).toBe(state);

test("a sleeping machine runs nothing, and any request wakes it with its processes intact", async ({
  machine,
  server,
}) => {
  const counter = await machine.commands.start("while :; do sleep 0.05; done");
  const requests = [() => machine.exec("true"), () => machine.files.stat("/etc"), () => counter.signal("CONT")];
  for (const request of requests) {
    expect(await machine.sleep()).toMatchObject({ state: "asleep" });
    expect(await trueState(server, machine.id)).toBe("asleep");
    await request();
    expect(await machine.refresh()).toMatchObject({ state: "running" });
  }
  expect((await machine.commands.list({ state: "running" }).toArray()).map(({ id }) => id)).toEqual([counter.id]);
});

test("looking at a sleeping machine does not wake it", async ({ machine }) => {
  await machine.sleep();
  await Promise.all([
    machine.stats(),
    machine.snapshot(),
    machine.commands.list().toArray(),
    machine.update({ cpus: 1 }),
  ]);
  expect(await machine.refresh()).toMatchObject({ state: "asleep", cpus: 1 });
});

test("a foreground command or real CPU use keeps a machine awake, and a daemon or a quiet terminal does not", async ({
  berth,
}) => {
  const create = (name: string) => berth.machines.create({ name, sleepAfter: "3s" });
  const [waiting, computing, quiet] = await Promise.all([create("waiting"), create("computing"), create("quiet")]);
  const foreground = await waiting.commands.start("sleep 600");
  const spinner = await computing.commands.start("while :; do :; done &");
  await sh(quiet, "systemd-run python3 -m http.server 8000");
  const terminal = await quiet.commands.start("bash", { tty: true });

  await reaches(quiet, "asleep");
  expect(quiet.reason).toMatch(/^idle for/);
  // Once more, so that the other two have had twice their limit.
  await terminal.write("echo typed\n");
  expect(await quiet.refresh()).toMatchObject({ state: "running" });
  await reaches(quiet, "asleep");
  expect([(await waiting.refresh()).state, (await computing.refresh()).state]).toEqual(["running", "running"]);

  await Promise.all([foreground.kill(), spinner.kill()]);
  await Promise.all([reaches(waiting, "asleep"), reaches(computing, "asleep")]);
});

test("an idle machine sleeps, is archived, and is deleted counting from the archiving", async ({ berth }) => {
  const machine = await berth.machines.create({ sleepAfter: 1, archiveAfter: 4, deleteAfter: "1h" });
  await reaches(machine, "asleep");
  await reaches(machine, "archived");
  await machine.update({ deleteAfter: 1 });
  await expect.poll(() => berth.machines.list().toArray(), PATIENCE).toEqual([]);
});

test("deleteAfter does not count while a machine runs, nor across a shutdown of Berth", async ({ berth, server }) => {
  const machine = await berth.machines.create({ deleteAfter: 1 });
  const witness = await berth.machines.create({ deleteAfter: 2 });
  await sh(machine, "echo kept > note");
  await server.stop("SIGUSR2");
  expect(await trueState(server, machine.id)).toBe("archived");
  await server.start();
  await witness.archive();
  await expect.poll(() => berth.machines.list().toArray(), PATIENCE).toHaveLength(1);
  await reaches(machine, "running");
  expect(await sh(machine, "cat note")).toBe("kept");
});

test("waiting for a command wakes its machine, and a watch does not undo an archive", async ({ machine }) => {
  const command = await machine.commands.start("sleep 1; echo done");
  await machine.sleep();
  expect((await command.result()).stdout).toBe("done\n");

  const watching = async () => {
    for await (const { type } of machine.files.watch("/root")) if (type === "ready") await machine.archive();
  };
  await expect(watching()).rejects.toMatchObject({ code: "machine_not_running" });
  expect(await machine.refresh()).toMatchObject({ state: "archived" });
});
