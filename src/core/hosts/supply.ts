// Gets a snapshot or an image to the host that needs it, through object storage.
import { bringImage, bringSnapshot } from "../objects/fetch.ts";
import { requireObjectStore, snapshotById, verifiedUploads } from "../objects/rows.ts";
import { uploadImage, uploadSnapshot } from "../objects/upload.ts";
import { noSuchSnapshot, type SnapshotRow } from "../snapshots/rows.ts";
import type { FleetCore } from "./fleet.ts";
import { onHost } from "./holdings.ts";
import { hasImage, holdersOf, lookUpHost, requireHolder, requireImageHolder, type Site } from "./where.ts";

export async function uploadFromHolder(core: FleetCore, snapshot: SnapshotRow): Promise<void> {
  if (snapshot.uploadId) return;
  const holder = await requireHolder(core, snapshot.id);
  await uploadSnapshot(core, snapshot, onHost(core, holder));
}

export async function supplySnapshot(core: FleetCore, id: string, site: Site): Promise<void> {
  if ((await holdersOf(core.db, id)).some(({ name }) => name === site.name)) return;
  const snapshot = await snapshotById(core.db, id);
  if (!snapshot) throw noSuchSnapshot(id);
  requireObjectStore(core, `bring snapshot ${id} to host "${site.name}"`);
  await uploadFromHolder(core, snapshot);
  await bringSnapshot(core, id, onHost(core, site));
}

export async function supplyImage(core: FleetCore, digest: string, site: Site): Promise<void> {
  const row = await lookUpHost(core.db, site.name);
  if (row && hasImage(row, digest)) return;
  requireObjectStore(core, `bring image ${digest.slice(0, 12)} to host "${site.name}"`);
  if (!(await verifiedUploads(core.db).where("subject", "=", digest).executeTakeFirst()))
    await uploadImage(core, digest, onHost(core, await requireImageHolder(core, digest)));
  await bringImage(core, digest, onHost(core, site));
}
