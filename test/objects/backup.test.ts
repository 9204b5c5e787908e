import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { updateConfig } from "../../src/server/config.ts";
import { PATIENCE, ROOT, sh } from "../harness/index.ts";
import { startS3 } from "../harness/s3.ts";
import { cli, homeIn, scratch, serve, setUpSmallHome, succeed } from "../operations/small-home.ts";
import { environmentFor, outcome } from "../setup/launcher.ts";
import { objectsUnder, spoil } from "./fixtures.ts";

test("a home comes back elsewhere from a back-up in S3, with what it had dropped, and spoils nothing of the first", async () => {
  await using s3 = await startS3();
  const directory = await scratch();
  const [first, second] = [homeIn(directory, "first"), homeIn(directory, "second")];
  await setUpSmallHome(first);
  const { endpoint, accessKeyId, secretAccessKey } = s3;
  const objects = { url: "s3://berth/uploads", keepRemoved: 1 };
  await updateConfig(first, { s3: { endpoint, accessKeyId, secretAccessKey }, objects });
  const berth = await serve(first);
  const [kept, away] = [await berth.machines.create({ name: "kept" }), await berth.machines.create({ name: "away" })];
  const awaySum = await sh(away, "head -c 1000000 /dev/urandom >data; sha256sum data");
  await away.archive();
  expect(await succeed(first, "offload", "away")).toContain("disks 1");
  // A disk and a snapshot that came from object storage are no kin to btrfs, and are backed up all the same.
  await sh(kept, "head -c 8000000 /dev/urandom >big");
  await kept.snapshot("early");
  await berth.storage.offload({ snapshot: "kept@early" });
  await sh(kept, "echo later >note");
  expect(await kept.diff({ path: "/root" }).toArray()).toMatchObject([{ path: "/root/note" }]);

  const backUp = () => cli(first, "backup", "s3://berth/backup/", "--json");
  const { stdout, stderr } = await backUp();
  expect(JSON.parse(stdout || "{}"), stderr).toMatchObject({ machines: 1, snapshots: 1, dropped: 1 });
  expect(stderr).toContain("had no local copy are NOT in this back-up");
  const keptSum = await sh(kept, "dd if=/dev/urandom of=big bs=1M seek=3 count=1 conv=notrunc; sha256sum big note");
  expect(JSON.parse((await backUp()).stdout).written / MiB).toBeLessThan(4);
  expect((await cli(first, "backup", "s3://berth/uploads")).stderr).toContain("is not a Berth back-up");
  expect((await cli(first, "backup", "s3:/berth")).stderr).toContain("is not an address that Berth can use");

  const restore = (env: object) =>
    outcome(process.execPath, [join(ROOT, "dist/cli.js"), "restore", "s3://berth/backup"], {
      ...environmentFor(second),
      ...env,
    });
  expect((await restore({ ...s3.env, BERTH_S3_SECRET_ACCESS_KEY: "wrong" })).stderr).toContain("store refuses");
  const mend = await spoil(s3, (await objectsUnder(s3, "backup/chunks/"))[0]?.key ?? "");
  expect((await restore(s3.env)).stderr).toMatch(/the back-up in s3:\/\/berth\/backup is damaged: chunk/);
  expect(existsSync(second.root)).toBe(false);
  await mend();
  const restored = await restore(s3.env);
  expect(restored.code, restored.stderr).toBe(0);

  await updateConfig(second, { listen: 0, sshListen: 0, objects: { ...objects, dropAfter: 1 } });
  const other = await serve(second);
  // It uploads what it has afresh, and this one is set to drop that too.
  await expect.poll(async () => (await other.machines.get("kept")).upload?.state, PATIENCE).toBe("dropped");
  await expect.poll(async () => (await other.snapshots.get("kept@early")).upload?.state, PATIENCE).toBe("dropped");
  expect(await sh(other.machines.ref("kept"), "sha256sum big note")).toBe(keptSum);
  expect(await sh(other.machines.ref("away"), "sha256sum data")).toBe(awaySum);
  for (const name of ["kept", "away"]) await other.machines.ref(name).delete();
  await other.snapshots.delete("kept@early");
  const doctor = JSON.parse((await cli(second, "doctor", "--json")).stdout);
  expect(doctor.findings).toContainEqual(expect.objectContaining({ check: "object store", status: "ok" }));
  // Its own uploads go, and the first home's stay.
  const stores = async () =>
    new Set(
      (await objectsUnder(s3, "uploads/")).filter(({ key }) => key.includes("/p-")).map(({ key }) => key.split("/")[2]),
    );
  await expect.poll(async () => (await stores()).size, PATIENCE).toBe(1);
  expect(await sh(away, "sha256sum data")).toBe(awaySum);
  expect(await berth.storage.offload({ snapshot: "kept@early" })).toMatchObject({ snapshots: 1 });
});
