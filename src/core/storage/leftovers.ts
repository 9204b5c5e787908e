import type { Core } from "../core.ts";

/** Disks and snapshots that have no row: a crash came between making one and recording it, or the reverse. */
export async function findLeftovers(core: Core): Promise<{ disks: string[]; snapshots: string[] }> {
  const stored = await core.host.storage.list();
  // In this order: whatever was listed is by now either still held as unrecorded, or has its row.
  const known = new Set(core.unrecorded);
  for (const { diskId } of await core.db.selectFrom("machines").select("diskId").execute()) known.add(diskId);
  for (const { id } of await core.db.selectFrom("snapshots").select("id").execute()) known.add(id);
  return {
    disks: stored.disks.filter((id) => !known.has(id)),
    snapshots: stored.snapshots.filter((id) => !known.has(id)),
  };
}

export async function removeLeftovers(core: Core, chosen: (id: string) => boolean): Promise<void> {
  const { disks, snapshots } = await findLeftovers(core);
  for (const id of disks.filter(chosen)) await core.host.storage.removeDisk(id);
  for (const id of snapshots.filter(chosen)) await core.host.storage.removeSnapshot(id);
}

/** At start-up: removes what the last server was making or removing when it died. */
export async function clearUpAfterCrash(core: Core): Promise<void> {
  const marked = new Set((await core.db.selectFrom("inTransit").select("id").execute()).map((row) => row.id));
  await removeLeftovers(core, (id) => marked.has(id));
  await core.db.deleteFrom("inTransit").execute();
  const unknown = Object.values(await findLeftovers(core)).flat();
  if (unknown.length > 0)
    core.log.warn({ unknown }, "the pool holds data that the database does not know; `berth prune` deletes it");
}
