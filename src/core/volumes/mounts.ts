// A machine's mounts: checked and pinned before it is made, stored with it, and handed to the host at each start.

import type { Isolation } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import { MOUNTS_PER_MACHINE, type MountRequest, mountOf } from "../../contract/mounts.ts";
import { requireCapability } from "../../contract/tiers.ts";
import type { MountSpec } from "../../host/interface/volumes.ts";
import { allEnded } from "../../lib/waiting.ts";
import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { StoredMount } from "../../store/tables/volumes.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { change, type MachineRow } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { bucketIn, findBucketSecret, locationOf, openBucketKey, presentKeyOf } from "./bucket-keys.ts";
import { checkBucket } from "./buckets.ts";
import { pinRepository, remoteOf } from "./repositories.ts";
import { findVolume, mountsOf, presentMounts, volumeIdsIn } from "./rows.ts";

async function pin(core: Core, { projectId }: Caller, mount: MountRequest): Promise<StoredMount> {
  const common = { source: mount.source, path: mount.path, readOnly: mount.readOnly };
  if (mount.kind === "volume") {
    const { id, name } = await findVolume(core.db, projectId, mount.source);
    return { ...common, kind: "volume", source: name, volumeId: id };
  }
  if (mount.kind === "repository")
    return { ...common, kind: "repository", url: mount.url, commit: await pinRepository(core, projectId, mount) };
  const secret = await findBucketSecret(core, projectId, mount);
  const key = await openBucketKey(core, secret, mount);
  if (key instanceof BerthError) throw key;
  await checkBucket(core, mount, key);
  return { ...common, kind: "bucket", secret: secret.name };
}

export function checkMountable(isolation: Isolation, texts: string[] = []): void {
  // gVisor's kernel keeps a file open on the host long after the guest has closed it, and rclone sends only closed files.
  if (texts.some((text) => mountOf(text).kind === "bucket"))
    requireCapability(isolation, "buckets", { doing: "mount a bucket", field: "mounts" });
  if (texts.length > 0)
    requireCapability(isolation, "mounts", { doing: "mount a volume or a repository", field: "mounts" });
  if (texts.length <= MOUNTS_PER_MACHINE) return;
  throw new BerthError("invalid_argument", `a machine can have at most ${MOUNTS_PER_MACHINE} mounts`, {
    hint: "leave some out: its environment's count too",
    field: "mounts",
  });
}

export function planMounts(core: Core, caller: Caller, texts: string[] = []): Promise<StoredMount[]> {
  return allEnded(texts.map((text) => pin(core, caller, mountOf(text))));
}

/** `db` is the transaction that adds the machine. */
export async function saveMounts(
  db: Database,
  by: Caller,
  machine: MachineRow,
  mounts: StoredMount[] = [],
): Promise<MachineRow> {
  if (mounts.length === 0) return machine;
  for (const volumeId of volumeIdsIn(mounts)) {
    // It may have been deleted since the plan was made.
    await findVolume(db, machine.projectId, volumeId);
    await db.insertInto("volumeMounts").values({ volumeId, machineId: machine.id }).execute();
  }
  const row = await change(db, machine, { mounts: toJson(mounts) });
  for (const data of presentMounts(row)) {
    const how = `${data.commit ? `, commit ${data.commit.slice(0, 12)}` : ""}${data.readOnly ? ", read-only" : ""}`;
    const summary = `mounted ${data.source} at ${data.path}${how}`;
    await record(db, by, { kind: "mount.added", machineId: row.id, data, summary });
  }
  return row;
}

/** For the host. They hold keys, so they are never logged or stored. */
export function mountSpecs(core: Core, machine: MachineRow): Promise<MountSpec[]> {
  const { projectId } = machine;
  return Promise.all(
    mountsOf(machine).map(async (mount): Promise<MountSpec> => {
      const common = { path: mount.path, readOnly: mount.readOnly || machine.speculative === 1 };
      if (mount.kind === "volume") {
        const { id, size, firstMountedAt } = await findVolume(core.db, projectId, mount.volumeId);
        return { ...common, kind: "volume", volumeId: id, size, mayBeNew: firstMountedAt === null };
      }
      if (mount.kind === "repository")
        return { ...common, kind: "repository", commit: mount.commit, ...(await remoteOf(core, projectId, mount.url)) };
      const bucket = { projectId, source: mount.source, secret: mount.secret };
      const location = locationOf(bucketIn(mount.source));
      return { ...common, kind: "bucket", ...bucket, location, key: await presentKeyOf(core, bucket) };
    }),
  );
}

/** After a boot. From here on, its volumes exist. */
export async function noteMounted(db: Database, machine: MachineRow): Promise<void> {
  const ids = volumeIdsIn(mountsOf(machine));
  if (ids.length === 0) return;
  const fresh = db.updateTable("volumes").where("id", "in", ids).where("firstMountedAt", "is", null);
  await fresh.set({ firstMountedAt: Date.now() }).execute();
}
