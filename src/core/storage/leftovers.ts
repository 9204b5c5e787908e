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

export async function removeLeftovers(core: Core): Promise<void> {
  const { disks, snapshots } = await findLeftovers(core);
  for (const id of disks) await core.host.storage.removeDisk(id);
  for (const id of snapshots) await core.host.storage.removeSnapshot(id);
}
