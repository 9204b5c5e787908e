import { expect } from "vitest";
import { GiB } from "../../src/contract/units.ts";
import { traces } from "../harness/host.ts";
import { PATIENCE, sh, startServer, test } from "../harness/index.ts";

const names = async (machines: AsyncIterable<{ name: string }>) =>
  (await Array.fromAsync(machines)).map(({ name }) => name);

test("a machine is always on and never deleted unless told", async ({ machine }) => {
  expect(machine).toMatchObject({
    state: "running",
    expiresAt: null,
    sleepAfter: null,
    archiveAfter: null,
    deleteAfter: null,
  });
  expect(await sh(machine, "id -un; pwd; hostname")).toBe(`root\n/root\n${machine.name}`);
});

test("what is written without sync survives archive and resume, by request and by idleness, 20 times", async ({
  berth,
}) => {
  async function rounds(automatic: boolean): Promise<string> {
    const machine = await berth.machines.create(automatic ? { archiveAfter: 1 } : {});
    for (let round = 1; round <= 20; round++) {
      await sh(machine, `echo ${round} >> /root/log; echo ${round} > /tmp/file-${round}`);
      if (automatic) await expect.poll(async () => (await machine.refresh()).state, PATIENCE).toBe("archived");
      else await machine.archive();
    }
    return sh(machine, "cat /root/log $(ls -v /tmp/file-*) | xargs");
  }
  const expected = Array.from({ length: 40 }, (_, index) => (index % 20) + 1).join(" ");
  expect(await Promise.all([rounds(false), rounds(true)])).toEqual([expected, expected]);
});

test("archive and restart interrupt commands, keep their output, and never run them again", async ({
  berth,
  machine,
}) => {
  for (const verb of ["archive", "restart"] as const) {
    const command = await machine.commands.start(`echo ${verb} | tee -a runs; sleep 600`);
    await expect.poll(() => sh(machine, "cat runs || true"), PATIENCE).toContain(verb);
    await machine[verb]();
    expect(await (await berth.commands.get(command.id)).result()).toMatchObject({
      state: "interrupted",
      exitCode: null,
      stdout: `${verb}\n`,
      reason: expect.stringContaining(verb),
    });
  }
  expect(await sh(machine, "cat runs")).toBe("archive\nrestart");
});

test("with autoResume off, a request is refused and says how to go on", async ({ berth }) => {
  const machine = await berth.machines.create({ name: "manual", autoResume: false });
  for (const verb of ["sleep", "archive"] as const) {
    await machine[verb]();
    await expect(machine.exec("true")).rejects.toMatchObject({
      code: "machine_not_running",
      hint: "berth resume manual",
    });
    await machine.resume();
    await sh(machine, "true");
  }
});

test("a ttl deletes a machine in any state, and can be extended or lifted", async ({ berth }) => {
  const lifted = await berth.machines.create({ name: "lifted", ttl: 5 });
  await lifted.update({ ttl: null });
  const extended = await berth.machines.create({ name: "extended", ttl: 5 });
  await extended.update({ ttl: "1h" });
  await (await berth.machines.create({ name: "archived", ttl: 5 })).archive();
  await berth.machines.create({ name: "running", ttl: 5 });
  await expect.poll(() => names(berth.machines.list()), PATIENCE).toEqual(["lifted", "extended"]);
});

test("an ephemeral machine goes when its command ends, with no client there, and its output stays", async ({
  berth,
  server,
}) => {
  const machine = await berth.machines.create({ ephemeral: true });
  const command = await machine.commands.start("sleep 1; echo done");
  await server.crash();
  await expect.poll(() => traces(server), PATIENCE).toEqual([]);
  expect(await command.result()).toMatchObject({ exitCode: 0, stdout: "done\n" });
});

test("lists filter by label and state, and come in pages", async ({ berth, server }) => {
  await berth.machines.create({ name: "a", labels: { team: "x", "app.kind/v": "1=1" } });
  await (await berth.machines.create({ name: "b", labels: { team: "x" } })).archive();
  const c = await berth.machines.create({ name: "c", labels: { team: "y", old: "1" }, env: { A: "1", B: "2" } });
  await c.update({ labels: { old: null }, env: { A: null, C: "3" } });

  expect(await names(berth.machines.list({ labels: { team: "x" } }))).toEqual(["a", "b"]);
  expect(await names(berth.machines.list({ labels: { team: "x", "app.kind/v": "1=1" } }))).toEqual(["a"]);
  expect(await names(berth.machines.list({ labels: { old: "1" } }))).toEqual([]);
  expect(await names(berth.machines.list({ state: "archived" }))).toEqual(["b"]);
  expect(await sh(c, 'echo "$A,$B,$C"')).toBe(",2,3");

  const first = await (await server.fetch("/v1/machines?limit=2")).json();
  const second = await (await server.fetch(`/v1/machines?limit=2&cursor=${first.nextCursor}`)).json();
  expect([first.items.length, second.items[0].name, second.nextCursor]).toEqual([2, "c", null]);
});

test("of several racing for one name, one creates the machine", async ({ berth }) => {
  const results = await Promise.all([1, 2, 3, 4].map(() => berth.machines.getOrCreate({ name: "shared" })));
  expect(results.filter((result) => result.created)).toHaveLength(1);
  expect(new Set(results.map((result) => `${result.machine.id} ${result.machine.state}`)).size).toBe(1);
  await expect(berth.machines.create({ name: "shared" })).rejects.toMatchObject({
    code: "already_exists",
    field: "name",
  });
});

test("a delete during any other operation succeeds and leaves nothing behind", async ({ berth, server }) => {
  type Handle = Awaited<ReturnType<typeof berth.machines.create>>;
  async function* endless() {
    for (;;) yield await new Promise<Buffer>((resolve) => setTimeout(resolve, 5, Buffer.alloc(65_536)));
  }
  const operations: Record<
    string,
    { before?: (machine: Handle) => Promise<unknown>; run: (machine: Handle) => Promise<unknown> }
  > = {
    exec: { run: (machine) => machine.exec("yes") },
    upload: { run: (machine) => machine.files.write("big", endless()) },
    update: { run: (machine) => machine.update({ memory: "1G" }) },
    sleep: { run: (machine) => machine.sleep() },
    wake: { before: (machine) => machine.sleep(), run: (machine) => machine.exec("true") },
    archive: { before: (machine) => machine.exec("systemctl status"), run: (machine) => machine.archive() },
    resume: { before: (machine) => machine.archive(), run: (machine) => machine.resume() },
    restart: { run: (machine) => machine.restart() },
    snapshot: { run: (machine) => machine.snapshot() },
    fork: { run: (machine) => machine.fork({ count: 2 }) },
    rollback: {
      before: (machine) => machine.snapshot(),
      run: async (machine) => machine.rollback((await machine.refresh()).snapshotId!),
    },
    delete: { run: (machine) => machine.delete() },
  };
  const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

  for (const [name, { before, run }] of Object.entries(operations)) {
    for (const delay of [0, 40]) {
      const machine = await berth.machines.create();
      await before?.(machine);
      const [other, deletion] = await Promise.allSettled([run(machine), pause(delay).then(() => machine.delete())]);
      if (name !== "delete") expect(deletion, name).toMatchObject({ status: "fulfilled" });
      if (other.status === "rejected")
        expect(other.reason.code, `${name}: ${other.reason}`).toMatch(/not_found|unavailable|connection_failed/);
      for await (const fork of berth.machines.list()) await fork.delete();
      await expect.poll(() => traces(server), { ...PATIENCE, message: name }).toEqual([]);
    }
  }

  const creation = berth.machines.create({ name: "newborn" }).catch((error) => expect(error.code).toBe("not_found"));
  await expect
    .poll(
      () =>
        berth.machines
          .ref("newborn")
          .delete()
          .then(() => true),
      { ...PATIENCE, interval: 1 },
    )
    .toBe(true);
  await creation;
  expect(await traces(server)).toEqual([]);
});

test("a full host answers no_capacity and changes nothing, and an archived machine takes no room", async () => {
  await using server = await startServer({ config: { overcommit: 1 } });
  const { berth } = server;
  const tooLarge = await berth.machines.create({ memory: "1024T" }).catch((error) => error);
  expect(tooLarge).toMatchObject({ code: "invalid_argument", field: "memory" });
  const memory = Math.round(Number(/at most ([\d.]+) GiB/.exec(tooLarge.message)![1]) * GiB * 0.6);

  const first = await berth.machines.create({ name: "first", memory });
  await expect(berth.machines.create({ name: "second", memory })).rejects.toMatchObject({ code: "no_capacity" });
  expect(await names(berth.machines.list())).toEqual(["first"]);
  await first.archive();
  await berth.machines.create({ name: "second", memory });
  await expect(first.resume()).rejects.toMatchObject({ code: "no_capacity" });
  expect(await first.refresh()).toMatchObject({ state: "archived" });
});
