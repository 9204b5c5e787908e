import type { Core } from "../core.ts";
import { HAS_LOCAL_DISK } from "../objects/rows.ts";
import { topic } from "../servers/peers.ts";

const UNRECORDED = topic<null, string[]>("unrecorded");
const SWEEP_TURN = "sweep";

export function shareUnrecorded(core: Core): void {
  core.peers.on(UNRECORDED, () => [...core.unrecorded]);
}

/** What any server is making or removing just now. Ask before reading the rows, which are written before it is let go. */
export async function allUnrecorded(core: Core): Promise<Set<string>> {
  const elsewhere = await core.peers.ask(UNRECORDED, null);
  return new Set([...core.unrecorded, ...elsewhere.flat()]);
}

/** After `holdUnrecorded` of an id that a dead server's try may have used: a sweep that took that for a leftover ends first. */
export async function awaitSweep(core: Core): Promise<void> {
  if (await core.turns.taken(SWEEP_TURN)) await core.turns.take(SWEEP_TURN, async () => undefined);
}

/** Disks and snapshots that have no row: a crash came between making one and recording it, or the reverse. */
export async function findLeftovers(core: Core): Promise<{ disks: string[]; snapshots: string[] }> {
  const stored = await core.host.storage.list();
  // In this order: whatever was listed is by now either still held as unrecorded, or has its row.
  const known = await allUnrecorded(core);
  for (const { diskId } of await core.db.selectFrom("machines").select("diskId").where(HAS_LOCAL_DISK).execute())
    known.add(diskId);
  for (const { id } of await core.db.selectFrom("snapshots").select("id").where("dropped", "=", 0).execute())
    known.add(id);
  return {
    disks: stored.disks.filter((id) => !known.has(id)),
    snapshots: stored.snapshots.filter((id) => !known.has(id)),
  };
}

export function removeLeftovers(core: Core, chosen: (id: string) => boolean): Promise<void> {
  return core.turns.take(SWEEP_TURN, async () => {
    const { disks, snapshots } = await findLeftovers(core);
    for (const id of disks.filter(chosen)) await core.host.storage.removeDisk(id);
    for (const id of snapshots.filter(chosen)) await core.host.storage.removeSnapshot(id);
  });
}

/** Removes what a server was making or removing when it died. */
export async function clearUpAfterCrash(core: Core): Promise<void> {
  const marked = new Set((await core.db.selectFrom("inTransit").select("id").execute()).map((row) => row.id));
  await removeLeftovers(core, (id) => marked.has(id));
  for (const id of marked.difference(await allUnrecorded(core)))
    await core.db.deleteFrom("inTransit").where("id", "=", id).execute();
  const unknown = Object.values(await findLeftovers(core)).flat();
  if (unknown.length > 0)
    core.log.warn({ unknown }, "the pool holds data that the database does not know: see docs/storage.md");
}
