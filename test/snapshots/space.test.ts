// These need a pool file of their own, which the image nearly fills.
import { stat } from "node:fs/promises";
import { expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { PATIENCE, sh, testWith } from "../harness/index.ts";

const test = testWith({ poolSize: "2G" });

/** systemd adds 8 MiB of journal if it has started by then. */
const isTheHoard = (megabytes: number) => megabytes >= 200 && megabytes < 215;

test("df shows where the space is, and deleting gives it back to the host", async ({ berth, server }) => {
  const onHost = async () => ((await stat(server.home.poolFile)).blocks * 512) / MiB;
  await berth.storage.prune();
  const empty = await onHost();
  const machine = await berth.machines.create({ name: "hoarder" });
  await sh(machine, "head -c 200M /dev/urandom > data");
  await machine.snapshot("hoard");
  expect(await onHost()).toBeGreaterThan(empty + 190);

  const megabytes = async (kind: string) =>
    (await berth.storage.report()).areas.find((area) => area.kind === kind)!.bytes / MiB;
  expect((await berth.storage.report()).machines).toMatchObject([{ name: "hoarder", project: "default" }]);
  expect(await megabytes("machines")).toSatisfy(isTheHoard);
  await machine.delete();
  expect(await megabytes("machines")).toBe(0);
  expect(await megabytes("snapshots")).toSatisfy(isTheHoard);

  await berth.snapshots.delete("hoarder@hoard");
  await berth.storage.prune();
  expect(await onHost()).toBeLessThan(empty + 30);
  expect(await megabytes("snapshots")).toBe(0);
});

test("when the pool fills, a snapshot fails clearly, and each one that was reported as taken restores", async ({
  berth,
  machine,
}) => {
  const taken: { id: string; files: number }[] = [];
  let refusal: unknown;
  for (let files = 1; !refusal; files++) {
    const { exitCode } = await machine.exec(`head -c 100M /dev/zero > part && mv part file-${files} && sync`);
    await machine.snapshot().then(
      ({ id }) => exitCode === 0 && taken.push({ id, files }),
      (error) => (refusal = error),
    );
    expect(files).toBeLessThan(20);
  }
  expect(refusal).toMatchObject({ code: "disk_full", hint: expect.stringContaining("berth df") });
  await expect(berth.machines.create()).rejects.toMatchObject({ code: "no_capacity" });
  await expect(machine.rollback(taken[0]!.id)).rejects.toMatchObject({ code: "disk_full" });
  expect(await machine.refresh()).toMatchObject({ state: "running" });

  // Making room takes the newest snapshots and what they hold. All the others must be whole.
  const doomed = taken.splice(-2);
  for (const { id } of await machine.snapshots().toArray())
    if (!taken.some((kept) => kept.id === id)) await berth.snapshots.delete(id);
  await sh(machine, `rm -f part ${doomed.map(({ files }) => `file-${files}`).join(" ")}`);
  await expect
    .poll(async () => (await berth.storage.prune()) && (await berth.storage.report()).pool.free, PATIENCE)
    .toBeGreaterThan(150 * MiB);
  expect(taken.length).toBeGreaterThan(1);
  for (const { id, files } of taken) {
    await machine.rollback(id, { snapshotFirst: false });
    expect(await sh(machine, "cat file-* | wc -c")).toBe(String(files * 100 * MiB));
  }
});

test("a fork that a crash cut off is finished by its retry, though the pool has filled meanwhile", async ({
  berth,
  server,
}) => {
  await berth.storage.prune();
  const parent = await berth.machines.create();
  const request = { json: { name: "child" }, headers: { "idempotency-key": "cut-off" } };
  const fork = () => server.fetch(`/v1/machines/${parent.id}/fork`, request);
  const first = Promise.allSettled([fork()]);
  await expect.poll(() => berth.machines.get("child"), { ...PATIENCE, interval: 2 }).toBeDefined();
  await server.crash();
  await first;

  await sh(berth.machines.ref("child"), "while fallocate -l 64M $(mktemp); do :; done");
  await expect(parent.fork()).rejects.toMatchObject({ code: "no_capacity" });
  expect(await (await fork()).json()).toMatchObject({ forks: [{ machine: { name: "child" } }] });
});
