import type { ByteStream } from "../../host/interface/guest.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { capturePresent } from "../diff/present.ts";
import { findMachine } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { manifestOf } from "./manifest.ts";

/** Works in any state, and wakes nothing. The snapshot is taken when the result is first read. */
export async function exportMachine(
  core: Core,
  caller: Caller,
  reference: string,
  signal?: AbortSignal,
): Promise<ByteStream> {
  const found = await findMachine(core, caller, reference, "read");

  async function* file(): ByteStream {
    await using now = await capturePresent(core, found);
    const { machine, snapshotId } = now;
    const { imageDigest } = machine;
    const image = (await core.host.images.list()).find(({ digest }) => digest === imageDigest);
    if (!image) throw new Error(`the image of machine ${machine.id} is missing from the storage pool`);
    const manifest = manifestOf(machine, {
      image: image.bytes,
      disk: await core.host.exports.measure(snapshotId, signal),
    });
    // Before the first byte, since a part of the file tells as much as a part of the disk.
    await record(core.db, caller, { kind: "machine.exported", machineId: machine.id });
    yield* core.host.exports.write({ manifest, imageDigest, snapshotId }, signal);
  }
  return file();
}
