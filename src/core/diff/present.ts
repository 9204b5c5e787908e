import { type Core, holdUnrecorded } from "../core.ts";
import { holdImage } from "../exports/images.ts";
import { newId } from "../ids.ts";
import { diskOf, type MachineRow, operate } from "../machines/rows.ts";
import { needDisk } from "../objects/fetch.ts";

export interface Present extends AsyncDisposable {
  /** The machine as it was at that instant. */
  machine: MachineRow;
  snapshotId: string;
}

/**
 * A snapshot of a machine in any state, which wakes nothing and is not recorded. It and its image stay until it is
 * disposed, even if the machine is deleted. After a crash it is swept with the other leftovers.
 */
export async function capturePresent(core: Core, found: MachineRow): Promise<Present> {
  const snapshotId = newId("snapshot");
  await using held = new AsyncDisposableStack();
  held.use(await holdUnrecorded(core, snapshotId));
  const machine = await operate(core, found, async (row) => {
    await needDisk(core, row);
    held.use(await holdImage(core, row.imageDigest));
    await core.host.storage.createSnapshot(diskOf(row), snapshotId);
    held.defer(() => core.host.storage.removeSnapshot(snapshotId));
    return row;
  });
  const kept = held.move();
  return { machine, snapshotId, [Symbol.asyncDispose]: () => kept.disposeAsync() };
}
