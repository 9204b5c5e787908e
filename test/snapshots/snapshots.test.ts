import { expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { traces } from "../harness/host.ts";
import { PATIENCE, sh, startServer, test } from "../harness/index.ts";

test("a fork has its parent's whole disk, unsynced writes too, and an identity of its own", async ({ berth }) => {
  const settings = { cpus: 1, memory: 300 * MiB, disk: 500 * MiB, sleepAfter: 3600, env: { A: "1" } };
  const parent = await berth.machines.create({ name: "parent", ...settings, labels: { a: "b" }, ttl: "1h" });
  await sh(parent, "echo one > /tmp/note; echo two > /var/lib/docker/data; rm /usr/bin/nano");
  const running = await parent.commands.start("sleep 600");
  const forks = await parent.fork({ count: 3 });
  await sh(parent, "echo later > /tmp/note");

  const identity = "hostname; cat /etc/machine-id /proc/self/uid_map";
  const identities = await Promise.all([parent, ...forks].map((machine) => sh(machine, identity)));
  expect(new Set(identities.flatMap((text) => text.split("\n"))).size).toBe(12);
  for (const fork of forks) {
    expect(fork).toMatchObject({ ...settings, forkedFrom: parent.id, labels: { a: "b" }, expiresAt: parent.expiresAt });
    const own = `echo ${fork.name} >> /tmp/note; cat /tmp/note /var/lib/docker/data; test ! -e /usr/bin/nano; hostname`;
    expect(await sh(fork, own)).toBe(`one\n${fork.name}\ntwo\n${fork.name}`);
  }
  expect([await sh(parent, "cat /tmp/note"), (await berth.commands.get(running.id)).state]).toEqual([
    "later",
    "running",
  ]);
});

test("forks of a machine whose SQLite database is under write load open with a sound one", async ({ machine }) => {
  // With no syncs, soundness rests on the snapshot being of one instant.
  const writer = `
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1] + ".db", isolation_level=None)
db.executescript(f"pragma journal_mode={sys.argv[1]}; pragma synchronous=off; create table t(id integer primary key, amount, pad); create index i on t(pad)")
n = 0
while True:
    n += 1
    db.execute("begin")
    db.executemany("replace into t values(?, ?, ?)", [(n % 2000 * 2, n, os.urandom(900)), (n % 2000 * 2 + 1, -n, os.urandom(900))])
    db.execute("commit")
    if n == 100: open(sys.argv[1] + ".busy", "w")`;
  for (const mode of ["wal", "delete"]) await machine.commands.start(["python3", "-c", writer, mode]);
  await expect.poll(() => sh(machine, "ls | grep -c busy || true"), PATIENCE).toBe("2");

  const check =
    "for db in wal delete; do sqlite3 $db.db 'pragma integrity_check; select sum(amount), count(*) >= 200 from t'; done";
  for (let round = 0; round < 8; round++) {
    const [fork] = await machine.fork();
    expect(await sh(fork!, check)).toBe("ok\n0|1\nok\n0|1");
    await fork!.delete();
  }
  expect(await machine.commands.list({ state: "running" }).toArray()).toHaveLength(2);
});

test("a fork has its parent's Docker images, and brings its containers up", async ({ machine }) => {
  await sh(
    machine,
    `mkdir -p box/bin && cp /usr/bin/busybox box/bin && tar -C box -c . | docker import - box
    docker run -d --name app --restart always box busybox sleep 600; docker exec app busybox touch /inside`,
  );
  const [fork] = await machine.fork();
  await expect.poll(() => sh(fork!, "pgrep -cf '^busybox sleep' || true"), PATIENCE).toBe("1");
  expect(await sh(fork!, "test ! -e /core; docker exec app busybox ls /inside")).toBe("/inside");
});

test("a fork that fails is reported, and the others are made", async ({ berth, machine }) => {
  await berth.machines.create({ name: "try-2" });
  const error = await machine.fork({ name: "try", count: 3 }).catch((thrown) => thrown);
  expect(error.forks.map((fork: { name: string }) => fork.name)).toEqual(["try-1", "try-3"]);
  expect(error.failures).toMatchObject([{ name: "try-2", error: { code: "already_exists" } }]);

  const { snapshotId } = await machine.refresh();
  await expect(machine.fork({ name: "try", count: 2 })).rejects.toMatchObject({ code: "already_exists" });
  expect([(await machine.refresh()).snapshotId, (await machine.snapshots().toArray()).length]).toEqual([snapshotId, 1]);
});

test("a rollback keeps the machine's identity, interrupts its commands, and can be undone", async ({ machine }) => {
  const identity = await sh(machine, "echo old > note; hostname; cat /etc/machine-id");
  await machine.snapshot("before");
  await sh(machine, "echo new > note");
  const command = await machine.commands.start("sleep 600");

  const { undo } = await machine.rollback("before");
  expect(await sh(machine, "cat note; hostname; cat /etc/machine-id")).toBe(`old\n${identity}`);
  expect(await command.result()).toMatchObject({
    state: "interrupted",
    reason: expect.stringContaining("rolled back"),
  });

  await machine.archive();
  expect(await machine.rollback(undo!.id, { snapshotFirst: false })).toMatchObject({
    undo: null,
    machine: { state: "archived" },
  });
  expect(await sh(machine, "cat note")).toBe("new");
  await expect(machine.rollback("nope")).rejects.toMatchObject({ code: "not_found" });
});

test("a named snapshot outlives its machine, and deleting ancestors harms no descendant", async ({ berth, server }) => {
  const origin = await berth.machines.create({ name: "origin", memory: "300M" });
  await sh(origin, "head -c 5M /dev/urandom > data; sha256sum data > sum");
  await origin.snapshot();
  const named = await origin.snapshot("golden", { labels: { stage: "ready" } });
  await expect(origin.snapshot("golden")).rejects.toMatchObject({ code: "already_exists" });
  await origin.delete();
  expect(await berth.snapshots.list().toArray()).toMatchObject([{ id: named.id, parentId: null, expiresAt: null }]);
  expect(await berth.snapshots.list({ labels: { stage: "other" } }).toArray()).toEqual([]);

  const child = await berth.machines.create({ from: "origin@golden" });
  expect(child).toMatchObject({ memory: 300 * MiB, snapshotId: named.id, forkedFrom: null });
  const [grandchild] = await child.fork();
  await child.delete();
  await berth.snapshots.delete(named.id);
  await berth.storage.prune();
  await grandchild!.restart();
  await sh(grandchild!, "sha256sum -c sum");
  await grandchild!.delete();
  expect(await traces(server)).toEqual([]);
});

test("a snapshot's name never means another machine's by accident", async ({ berth }) => {
  const first = await berth.machines.create({ name: "re" });
  const old = await first.snapshot("ready");
  const [fork] = await first.fork({ name: "heir" });
  const missing = { code: "not_found" };
  expect((await berth.snapshots.get("heir@ready")).id).toBe(old.id);
  await expect(berth.snapshots.delete("heir@ready")).rejects.toMatchObject(missing);
  await expect(berth.snapshots.get(`nobody@${old.id}`)).rejects.toMatchObject(missing);
  await Promise.all([first.delete(), fork!.delete()]);

  const second = await berth.machines.create({ name: "re" });
  await expect(berth.snapshots.delete("re@ready")).rejects.toMatchObject(missing);
  await second.rollback(old.id);
  expect((await berth.snapshots.get("re@ready")).id).toBe(old.id);
});

test("lineage records where each snapshot and machine came from, with the bytes written in between", async ({
  berth,
  machine,
}) => {
  const write = (name: string, size: string) =>
    sh(machine, `head -c ${size} /dev/urandom > ${name}`).then(() => machine.snapshot(name));
  const [a, b] = [await write("a", "20M"), await write("b", "5M")];
  const [fork] = await machine.fork();
  const { undo } = await machine.rollback("a");
  const c = await write("c", "10M");
  await berth.machines.create({ name: "unrelated" });

  const { snapshots, machines } = await berth.snapshots.lineage({ machine: fork!.id });
  expect(snapshots.map(({ id, parentId, cause }) => [id, parentId, cause])).toEqual([
    [a.id, null, "request"],
    [b.id, a.id, "request"],
    [fork!.snapshotId, b.id, "fork"],
    [undo!.id, fork!.snapshotId, "rollback"],
    [c.id, a.id, "request"],
  ]);
  expect(machines.map(({ id, snapshotId }) => [id, snapshotId])).toEqual([
    [machine.id, c.id],
    [fork!.id, fork!.snapshotId],
  ]);
  const megabytes = async (id: string) => Math.floor((await berth.snapshots.get(id)).bytes! / MiB);
  expect([await megabytes(a.id), await megabytes(b.id), await megabytes(c.id)]).toEqual([20, 5, 10]);

  await berth.snapshots.delete(a.id);
  expect([(await berth.snapshots.get(c.id)).parentId, await megabytes(c.id)]).toEqual([null, 30]);
});

test("snapshots are taken before each command, or on a schedule", async ({ berth }) => {
  const careful = await berth.machines.create({ snapshotBeforeCommand: true });
  await sh(careful, "echo precious > file");
  const { id } = await careful.exec("rm file");
  const [before] = await berth.snapshots.list({ labels: { command: id } }).toArray();
  await careful.rollback(before!.id);
  expect(await careful.files.readText("file")).toBe("precious\n");

  const scheduled = await berth.machines.create({ snapshotEvery: 1 });
  await expect
    .poll(async () => (await scheduled.snapshots().toArray()).slice(0, 2).map(({ cause }) => cause), PATIENCE)
    .toEqual(["schedule", "schedule"]);
});

test("unnamed snapshots expire, and named ones and those in use stay", async () => {
  await using server = await startServer({ config: { snapshotRetention: "2s" } });
  const machine = await server.berth.machines.create();
  const unnamed = await machine.snapshot();
  const named = await machine.snapshot("keep");
  const [fork] = await machine.fork();
  await fork!.snapshot("own");
  await machine.snapshot();
  const latest = await machine.snapshot();
  expect(await machine.snapshots().toArray()).toContainEqual(
    expect.objectContaining({ id: unnamed.id, expiresAt: expect.any(String) }),
  );
  const left = async () => (await machine.snapshots().toArray()).map(({ id }) => id);
  await expect.poll(left, PATIENCE).toEqual([named.id, fork!.snapshotId, latest.id]);
});
