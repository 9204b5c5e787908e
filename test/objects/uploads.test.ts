import { existsSync } from "node:fs";
import { join } from "node:path";
import { DeleteObjectCommand } from "@aws-sdk/client-s3";
import { Berth, type Machine } from "@berth/sdk";
import { afterAll, beforeAll, expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { openImages } from "../../src/host/images/store.ts";
import { run } from "../../src/lib/programs.ts";
import { rememberedUrl } from "../../src/server/database.ts";
import { type Database, openStore } from "../../src/store/store.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh, type TestServer, testWith } from "../harness/index.ts";
import { startS3, type TestS3 } from "../harness/s3.ts";
import { describeDisk, diskIn, inPool, objectsUnder, smallMachine, spoil, startWire } from "./fixtures.ts";

let s3: TestS3;
let wire: Awaited<ReturnType<typeof startWire>>;
beforeAll(async () => {
  s3 = await startS3();
  wire = await startWire(s3);
});
afterAll(async () => {
  wire[Symbol.dispose]();
  await s3[Symbol.asyncDispose]();
});

const test = testWith(async () => ({
  config: { objects: { url: "s3://berth/home", keepRemoved: 1 } },
  env: { ...s3.env, BERTH_S3_ENDPOINT: wire.endpoint },
}));

const settled = (berth: Berth) =>
  expect.poll(async () => (await berth.storage.report()).objects?.waiting, PATIENCE).toBe(0);
const uploadOf = async (berth: Berth, { id }: Machine) => (await berth.machines.get(id)).upload;
const changesOf = async (changes: ReturnType<Machine["diff"]>) =>
  (await changes.toArray()).map(({ change, path }) => `${change} ${path}`);
const change = (block: number) => `dd if=/dev/urandom of=big bs=1M seek=${block} count=1 conv=notrunc 2>/dev/null`;
const folderOf = async (berth: Berth) => {
  const { project: name } = await berth.whoAmI();
  const project = (await berth.projects.list().toArray()).find((each) => each.name === name)!;
  return (await objectsUnder(s3, "home/")).filter(({ key }) => key.includes(`/${project.id}/`));
};

/** Makes the database as it was before the wire was cut. The snapshots that it loses are those that wait for an upload. */
async function putBack(server: TestServer, edit: (db: Database) => Promise<unknown>) {
  await server.stop("SIGTERM");
  {
    await using store = await openStore(rememberedUrl(server.home) ?? server.home.database);
    await edit(store.db);
    await store.db.deleteFrom("snapshots").where("uploadId", "is", null).execute();
  }
  await server.start();
}

test("a machine comes back whole from object storage alone, and each upload sends only what changed", async ({
  server,
  berth,
}) => {
  const machine = await smallMachine(server, { name: "dev" });
  await sh(
    machine,
    `head -c 24000000 /dev/urandom >big; mkdir many; for i in $(seq 300); do echo $i >many/$i; done
     rm /usr/lib/openssh/sftp-server; rmdir /tmp; mkdir /tmp; ln many/1 linked; ln -s /etc/passwd link; mkfifo pipe
     chown 70000:70001 many/2; chmod 4751 many/2; touch "$(printf 'odd\\377')"; echo layer >/var/lib/docker/layer
     dd if=/dev/urandom of=sparse bs=4096 seek=4000 count=2 2>/dev/null; truncate -s 32M sparse`,
  );
  await run("python3", [
    "-c",
    "import os,sys; os.setxattr(sys.argv[1], 'user.a', b'b')",
    `${await diskIn(server)}/upper/root/big`,
  ]);
  const firstSum = await sh(machine, "sha256sum big");
  await machine.snapshot("first");
  await settled(berth);

  const sends = async (of: Machine, script: string): Promise<number> => {
    await sh(of, script);
    return (await wire.count(() => of.snapshot().then(() => settled(berth)))) / MiB;
  };
  const sent = [await sends(machine, change(5))];
  await sh(machine, "dd if=/dev/urandom of=sparse bs=4096 seek=9 count=1 conv=notrunc 2>/dev/null");
  await machine.archive();
  await expect.poll(() => uploadOf(berth, machine), PATIENCE).toMatchObject({ state: "uploaded", error: null });
  const before = await describeDisk(await diskIn(server));
  expect(before.join("\n")).toMatch(/sftp-server' 0o20000/);
  expect(before.join("\n")).toMatch(/big'.*user\.a/);

  expect(await berth.storage.offload({ machine: "dev" })).toEqual({ disks: 1, snapshots: 2 });
  expect([await inPool(server, "disks"), await inPool(server, "snapshots")]).toEqual([[], []]);
  expect((await berth.storage.report()).objects).toMatchObject({ dropped: 3, waiting: 0 });
  // As on a host that has never seen it.
  await openImages(server.home.pool).remove(machine.imageDigest);

  // The snapshot fetches the disk. The diff then fetches its ancestor, which is the newer in the pool, and must not hide what differs.
  const after = await machine.snapshot("after");
  expect(await describeDisk(await diskIn(server))).toEqual(before);
  expect(await changesOf(machine.diff({ from: "first", to: after.id, path: "/root" }))).toEqual([
    "changed /root/big",
    "changed /root/sparse",
  ]);
  await settled(berth);
  // The disk and the snapshot came separately, and share their data all the same.
  const used = (await machine.stats()).disk;
  expect(used / MiB).toBeGreaterThan(23);
  expect(used / MiB).toBeLessThan(28);

  // Bytes that are put in move all that follows them.
  sent.push(
    await sends(machine, "(head -c 9000001 big; head -c 1048576 /dev/urandom; tail -c +9000002 big) >b; mv b big"),
  );
  const [fork] = await machine.fork();
  await settled(berth);
  sent.push(await sends(fork!, change(15)));
  for (const megabytes of sent) expect(megabytes, sent.join()).toBeGreaterThan(1);
  for (const megabytes of sent) expect(megabytes, sent.join()).toBeLessThan(1.75);

  // What a fork began with still does not count against it, and the limit still holds.
  const forkSum = await sh(fork!, "sha256sum big");
  await fork!.archive();
  await berth.storage.offload({ machine: fork!.id });
  expect(await sh(fork!, "sha256sum big")).toBe(forkSum);
  expect((await fork!.stats()).disk / MiB).toBeLessThan(5);
  await fork!.update({ disk: "64M" });
  expect((await fork!.exec("head -c 100000000 /dev/zero >full && sync")).exitCode).not.toBe(0);
  await fork!.delete();

  await berth.storage.offload({ snapshot: "dev@first" });
  await machine.rollback("first");
  expect(await sh(machine, "sha256sum big")).toBe(firstSum);
  const events = await berth.timeline.list({ machine: "dev" }).toArray();
  const summaries = Object.fromEntries(events.map(({ kind, summary }) => [kind, summary]));
  expect(summaries).toMatchObject({
    "snapshot.uploaded": expect.stringContaining("uploaded"),
    "snapshot.dropped": "snapshot first is now only in object storage",
    "snapshot.fetched": expect.stringContaining("first"),
    "machine.dropped": "its disk is now only in object storage",
    "machine.fetched": "machine fetched",
  });
});

test("an outage and a crash in the middle of an upload lose nothing, and hold nothing up", async ({
  server,
  berth,
}) => {
  const machine = await smallMachine(server);
  const sum = await sh(machine, "head -c 30000000 /dev/urandom >big; sha256sum big");
  const impatient = new Berth({ url: server.url, apiKey: server.adminKey, retry: { outage: 0 } });
  wire.cutAfter(25 * MiB);
  await machine.archive();
  await expect
    .poll(() => uploadOf(berth, machine), PATIENCE)
    .toEqual({
      state: "waiting",
      asOf: null,
      error: expect.stringContaining("does not answer"),
    });
  expect((await berth.storage.report()).objects).toMatchObject({ waiting: 1, failing: 1 });
  await expect(impatient.storage.offload({ machine: machine.id })).rejects.toMatchObject({ code: "unavailable" });
  expect(await inPool(server, "disks")).toHaveLength(1);

  await server.stop("SIGKILL");
  wire.mend();
  const resent = await wire.count(async () => {
    await server.start();
    await expect.poll(() => uploadOf(berth, machine), PATIENCE).toMatchObject({ state: "uploaded", error: null });
  });
  expect(resent / MiB, "it goes on from where it was").toBeLessThan(26);
  await berth.storage.offload({ machine: machine.id });

  wire.cutAfter(0);
  await expect(impatient.machines.ref(machine.id).resume()).rejects.toThrow(/cannot fetch the disk.*does not answer/);
  expect(await berth.machines.get(machine.id)).toMatchObject({ state: "archived", upload: { state: "dropped" } });
  const waiting = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey }).start("resume", machine.id);
  await waiting.says("berth: still trying: cannot fetch the disk");
  wire.mend();
  expect(await waiting.ended).toMatchObject({ code: 0 });
  expect(await sh(machine, "sha256sum big")).toBe(sum);
  expect(await inPool(server, "scratch")).toEqual([]);
});

test("a database that is put back to an earlier time costs no newer work", async ({ server, berth }) => {
  const machine = await smallMachine(server);
  await sh(machine, "echo older >note");
  await machine.archive();
  await expect.poll(() => uploadOf(berth, machine), PATIENCE).toMatchObject({ state: "uploaded" });

  // It takes the disk for uploaded, although the machine has run since.
  await sh(machine, "echo newer >note");
  wire.cutAfter(0);
  await machine.archive();
  await putBack(server, (db) =>
    db
      .updateTable("machines")
      .set((set) => ({ generation: set("generation", "-", 1), uploadError: null }))
      .execute(),
  );
  wire.mend();
  expect(await berth.storage.offload({ machine: machine.id })).toEqual({ disks: 1, snapshots: 0 });
  expect(await sh(machine, "cat note; echo newest >note")).toBe("newer");

  // It takes the disk for dropped, and has never heard of the snapshot.
  wire.cutAfter(0);
  const { id: unknown } = await machine.snapshot();
  await machine.archive();
  await putBack(server, (db) =>
    db
      .updateTable("machines")
      .set((set) => ({ droppedDiskId: set.ref("diskId"), snapshotId: null }))
      .execute(),
  );
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  expect(await cli.ok("prune")).toMatch(new RegExp(`does not know .*${unknown}`));
  expect(await inPool(server, "snapshots")).toContain(unknown);
  await cli.ok("prune", "--leftovers");
  expect(await inPool(server, "snapshots")).toEqual([]);
  expect(await sh(machine, "cat note")).toBe("newest");
  wire.mend();
});

test("a damaged or missing object is named, costs no local copy, and is never trusted", async ({ server, berth }) => {
  await expect.poll(() => folderOf(berth), PATIENCE).toEqual([]);
  const machine = await smallMachine(server, { name: "dev" });
  const sum = await sh(machine, "head -c 2000000 /dev/urandom >big; sha256sum big");
  const { id } = await machine.snapshot("kept");
  await settled(berth);
  const first = (await folderOf(berth))[0]!.key;
  await spoil(s3, first);
  await expect(berth.storage.offload({ snapshot: id })).rejects.toMatchObject({
    code: "invalid_archive",
    message: expect.stringContaining(`${first} does not match its checksum`),
  });
  expect(existsSync(join(server.home.pool, "snapshots", id))).toBe(true);
  expect(await berth.storage.offload({ snapshot: id })).toEqual({ disks: 0, snapshots: 1 });
  await expect.poll(async () => (await folderOf(berth)).map(({ key }) => key), PATIENCE).not.toContain(first);

  const { key } = (await folderOf(berth))[0]!;
  const mend = await spoil(s3, key);
  await sh(machine, "echo newer >note");
  await expect(machine.rollback("kept")).rejects.toMatchObject({ code: "invalid_archive" });
  await s3.client.send(new DeleteObjectCommand({ Bucket: s3.bucket, Key: key }));
  await expect(berth.machines.create({ from: id })).rejects.toMatchObject({
    message: expect.stringContaining(`${key} is missing`),
  });
  expect(await sh(machine, "cat note")).toBe("newer");
  await mend();
  expect(await sh(await berth.machines.create({ from: id }), "sha256sum big")).toBe(sum);
});

test("back-ups replace one another, and projects share no objects", async ({ server, berth }) => {
  await berth.projects.create({ name: "rival" });
  const rival = new Berth({
    url: server.url,
    apiKey: (await berth.keys.create({ scope: "admin", project: "rival" })).key,
  });
  const machine = await smallMachine(server, { name: "dev" });
  await sh(machine, "head -c 2000000 /dev/urandom >big");
  const { id: named } = await machine.snapshot("named");
  const other = await smallMachine(server, {}, rival);
  await other.files.write("big", await machine.files.read("big"));
  await other.snapshot();
  await settled(berth);
  expect((await folderOf(rival))[0]?.size).toBeGreaterThan(2_000_000);
  await expect(rival.storage.offload({ snapshot: named })).rejects.toMatchObject({ code: "not_found" });
  await expect(berth.storage.offload({ machine: "dev" })).rejects.toMatchObject({ code: "conflict" });
  await other.delete();
  await expect.poll(() => folderOf(rival), PATIENCE).toEqual([]);

  const sum = await sh(machine, "echo work >note; sha256sum big note");
  await machine.update({ backupEvery: 1 });
  await expect.poll(() => uploadOf(berth, machine), PATIENCE).toMatchObject({ state: "uploaded" });
  const { asOf } = (await uploadOf(berth, machine))!;
  await expect.poll(async () => (await uploadOf(berth, machine))?.asOf, PATIENCE).not.toBe(asOf);
  expect(await changesOf(machine.diff({ path: "/root" })), "they are not in its history").toEqual(["added /root/note"]);
  await machine.update({ backupEvery: null });
  // The back-up goes on needing the packs of this one, which is deleted.
  await berth.snapshots.delete(named);
  const snapshots = () => berth.snapshots.list().toArray();
  await expect.poll(snapshots, PATIENCE).toMatchObject([{ cause: "backup", upload: { state: "dropped" } }]);
  const roots = async () => (await folderOf(berth)).filter(({ key }) => key.includes("/root-"));
  await expect.poll(roots, PATIENCE).toHaveLength(1);
  await sh(machine, "rm big note");
  await machine.rollback((await snapshots())[0]!.id, { snapshotFirst: false });
  expect(await sh(machine, "sha256sum big note")).toBe(sum);
});
