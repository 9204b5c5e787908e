// One machine that is kept ready: a disk and a boot, with no row, no name and a closed network.

import type { MachineSettings } from "../../contract/api/machines.ts";
import { closedPolicy } from "../../contract/network/policy.ts";
import type { DiskRef, UnclaimedDisks } from "../../host/interface/storage.ts";
import type { Core } from "../core.ts";
import { holdImage } from "../exports/images.ts";
import { newId } from "../ids.ts";

export const SPARE_GENERATION = 1;
const NAME = "unclaimed";

/** What cannot change once it has booted. Memory sizes its /run and /dev/shm. */
export interface SpareKind {
  imageDigest: string;
  memory: number;
}

export interface Spare extends DiskRef {
  kind: SpareKind;
  /** It has been claimed, and its row answers for it now. */
  release(): Promise<void>;
  remove(): Promise<void>;
}

async function removeUnlessClaimed(core: Core, marks: UnclaimedDisks, disk: DiskRef): Promise<void> {
  const { machineId, diskId } = disk;
  const { machines, storage } = core.host;
  if (!(await core.db.selectFrom("machines").select("id").where("id", "=", machineId).executeTakeFirst())) {
    await machines.stop(
      { machineId, generation: SPARE_GENERATION },
      { manner: "discard", reason: "it was not needed" },
    );
    await machines.counters([machineId], { takeEnded: true });
    await storage.removeDisk(diskId);
    await storage.forgetMachine(machineId);
  }
  await marks.unmark(disk);
}

/** Those of a server that was killed. */
export async function removeLeftSpares(core: Core, marks: UnclaimedDisks): Promise<void> {
  for (const disk of await marks.list()) {
    await removeUnlessClaimed(core, marks, disk).catch((err: unknown) =>
      core.log.warn({ err, machine: disk.machineId }, "cannot remove a machine that was kept ready"),
    );
  }
}

export async function bootSpare(
  core: Core,
  marks: UnclaimedDisks,
  kind: SpareKind,
  { cpus, memory, disk: diskLimit, pids }: MachineSettings,
): Promise<Spare> {
  const disk = { machineId: newId("machine"), diskId: newId("disk") };
  const held = new AsyncDisposableStack();
  held.use(await holdImage(core, kind.imageDigest));
  core.unrecorded.add(disk.diskId);
  held.defer(() => void core.unrecorded.delete(disk.diskId));
  const spare: Spare = {
    ...disk,
    kind,
    release: () => marks.unmark(disk).finally(() => held.disposeAsync()),
    remove: () => removeUnlessClaimed(core, marks, disk).finally(() => held.disposeAsync()),
  };
  try {
    await marks.mark(disk);
    await core.host.storage.createDisk(disk, {});
    await core.host.machines.start(
      {
        ...disk,
        generation: SPARE_GENERATION,
        unclaimed: true,
        hostname: NAME,
        isolation: "container",
        imageDigest: kind.imageDigest,
        limits: { cpus, memory, disk: diskLimit, pids },
        policy: closedPolicy(NAME),
        services: [],
      },
      {},
    );
    return spare;
  } catch (error) {
    await spare.remove();
    throw error;
  }
}
