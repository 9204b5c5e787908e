import { text } from "node:stream/consumers";
import { openLayers, type Readers } from "../diff/layers.ts";
import type { Layers } from "../diff/walker/jobs.ts";
import type { HostRebuild, Move } from "../interface/rebuild.ts";
import { flush } from "../storage/btrfs.ts";
import { diskPath } from "../storage/disks.ts";
import type { MoveJob, RebuildJob } from "./jobs.ts";

export function openRebuild(readers: Readers): HostRebuild {
  const { pool, images, walker, unfolder } = readers;
  const jobOf = ({ to, kept }: Move, from: Layers, disk: string): MoveJob => ({
    from,
    to: { image: images.rootOf(to.imageDigest), disk },
    kept,
  });
  const ask = async <Answer>(job: RebuildJob, signal?: AbortSignal): Promise<Answer> =>
    JSON.parse(await text(walker({ job: "rebuild", ...job }, { signal }))) as Answer;

  return {
    async findKept(tree, named, signal) {
      using from = await openLayers(readers, tree);
      return await ask({ step: "findKept", from, named }, signal);
    },
    async carryOver(move, { users }, signal) {
      using from = await openLayers(readers, move.from);
      const disk = diskPath(pool, move.to.diskId);
      await unfolder.inPlace(disk, signal);
      return await ask({ step: "carryOver", ...jobOf(move, from, disk), users }, signal);
    },
    async leftBehind(move, signal) {
      await flush(diskPath(pool, move.to.diskId));
      using from = await openLayers(readers, move.from);
      using disk = await unfolder.open(diskPath(pool, move.to.diskId), { changing: true });
      return await ask({ step: "leftBehind", ...jobOf(move, from, disk.path) }, signal);
    },
  };
}
