import type { Machine } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import { formatSize, GiB, MiB } from "../../contract/units.ts";
import type { Arrival } from "../../host/interface/exports.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import { CommitInDoubt } from "../../store/in-doubt.ts";
import { type Caller, idFor, requireScope } from "../access/caller.ts";
import { type Core, holdUnrecorded } from "../core.ts";
import { placeImport } from "../hosts/place.ts";
import { newId } from "../ids.ts";
import { checkDiskRoom } from "../machines/admission.ts";
import { establish, nameTaken } from "../machines/establish.ts";
import { lookUpMachine, type MachineRow, presentMachine } from "../machines/rows.ts";
import { checkTier, defaultSettings, expiryOf, withChanges } from "../machines/settings.ts";
import { imagesOf } from "../storage/images.ts";
import { record } from "../timeline/record.ts";
import { holdImage, removeUnusedImports } from "./images.ts";
import { type Manifest, parseManifest } from "./manifest.ts";

/** Left free for the machines that are there. */
const POOL_RESERVE = 64 * MiB;

/** An image's declared size is its files' lengths. Its entries, and further names of one file, come on top. */
const allowanceFor = (imageBytes: number): number => 2 * imageBytes + 2 * GiB;

async function refuseTaken(core: Core, caller: Caller, name: string): Promise<void> {
  if (!(await lookUpMachine(core.db, caller.projectId, name))) return;
  const { code, message } = nameTaken(name);
  throw new BerthError(code, message, { hint: "give it another name: berth import FILE NAME", field: "name" });
}

async function receiveImage(core: Core, caller: Caller, arrival: Arrival, { image, disk }: Manifest): Promise<void> {
  // Knowing a digest must not be enough to get at another project's image, so that one is unpacked and checked anew.
  const known = (await imagesOf(core, caller.projectId)).find(({ digest }) => digest === image.digest);
  const room = (await core.host.capacity()).diskRoom - POOL_RESERVE;
  const needed = disk.bytes + (known ? 0 : image.bytes);
  if (needed > room) {
    const sizes = `needs ${formatSize(needed)}, and the host's storage pool has room for ${formatSize(Math.max(0, room))}`;
    throw new BerthError("disk_full", `the machine ${sizes}`, {
      hint: "`berth df` shows where the space is; delete machines or snapshots, run `berth prune`, or free space on the host",
    });
  }
  if (known) return arrival.skipImage({ maxBytes: allowanceFor(known.bytes) });
  const maxBytes = Math.min(room - disk.bytes, allowanceFor(image.bytes));
  await arrival.readImage({ name: `imported/${image.digest.slice(0, 12)}`, digest: image.digest, maxBytes });
}

async function receive(
  core: Core,
  caller: Caller,
  arrival: Arrival,
  wanted: { id: string; name?: string | undefined },
): Promise<MachineRow> {
  const manifest = parseManifest(arrival.manifest);
  const { machine, image } = manifest;
  const { id, name = machine.name } = wanted;
  await refuseTaken(core, caller, name);
  const capacity = await core.host.capacity();
  checkTier(machine.isolation, capacity);
  const settings = withChanges(defaultSettings(capacity), {
    ...machine,
    cpus: Math.min(machine.cpus, capacity.cpus),
    memory: Math.min(machine.memory, Math.floor(capacity.memory / MiB) * MiB),
  });

  await using _image = await holdImage(core, image.digest);
  await receiveImage(core, caller, arrival, manifest);

  // The row comes last. Until then a crash leaves only a disk and an image with no owner, which the next start sweeps.
  const disk = { machineId: id, diskId: newId("disk") };
  using _disk = await holdUnrecorded(core, disk.diskId);
  try {
    await placeImport(core, arrival, id);
    await core.host.storage.createDisk(disk, {});
    await arrival.readDisk(disk, { maxBytes: manifest.disk.bytes });
    return await establish(core, caller, {
      id,
      name,
      image: image.name,
      imageDigest: image.digest,
      isolation: machine.isolation,
      settings,
      labels: machine.labels,
      expiresAt: expiryOf(machine.ttl),
      archived: true,
      diskId: disk.diskId,
      furnish: (db) =>
        record(db, caller, { kind: "machine.imported", machineId: id, data: { formerName: machine.name } }),
    });
  } catch (error) {
    if (error instanceof CommitInDoubt) throw error;
    await core.host.storage.removeDisk(disk.diskId);
    await core.host.storage.forgetMachine(id);
    throw error;
  }
}

/** Either the machine is there, archived, or nothing is left of it. */
export async function importMachine(
  core: Core,
  caller: Caller,
  request: { name?: string | undefined; file: ByteStream },
  signal?: AbortSignal,
): Promise<Machine> {
  requireScope(caller, "operate");
  const { name, file } = request;
  const id = idFor(caller, "machine");
  // A retry waits for the try before it, and finds what that made.
  return core.turns.take(`import:${id}`, async () => {
    const earlier = await lookUpMachine(core.db, caller.projectId, id);
    if (earlier) return presentMachine(earlier);
    if (name !== undefined) await refuseTaken(core, caller, name);
    checkDiskRoom(await core.host.capacity());
    try {
      await using arrival = await core.host.exports.open(file, signal);
      return presentMachine(await receive(core, caller, arrival, { id, name }));
    } catch (error) {
      await removeUnusedImports(core);
      throw error;
    }
  });
}
