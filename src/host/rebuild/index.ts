import { text } from "node:stream/consumers";
import type { Walker } from "../diff/walker/run.ts";
import type { Images } from "../images/store.ts";
import type { Tree } from "../interface/diff.ts";
import type { HostRebuild, Move } from "../interface/rebuild.ts";
import { flush } from "../storage/btrfs.ts";
import { diskPath, snapshotPath } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";
import type { MoveJob, RebuildJob } from "./jobs.ts";

export function openRebuild({ pool, images, walker }: { pool: Pool; images: Images; walker: Walker }): HostRebuild {
  const layersOf = ({ imageDigest, snapshotId }: Tree) => ({
    image: images.rootOf(imageDigest),
    disk: snapshotId && snapshotPath(pool, snapshotId),
  });
  const jobOf = ({ from, to, kept }: Move): MoveJob => ({
    from: layersOf(from),
    to: { image: images.rootOf(to.imageDigest), disk: diskPath(pool, to.diskId) },
    kept,
  });
  const ask = async <Answer>(job: RebuildJob, signal?: AbortSignal): Promise<Answer> =>
    JSON.parse(await text(walker({ job: "rebuild", ...job }, { signal }))) as Answer;

  return {
    findKept: (from, named, signal) => ask({ step: "findKept", from: layersOf(from), named }, signal),
    carryOver: (move, { users }, signal) => ask({ step: "carryOver", ...jobOf(move), users }, signal),
    async leftBehind(move, signal) {
      await flush(diskPath(pool, move.to.diskId));
      return ask({ step: "leftBehind", ...jobOf(move) }, signal);
    },
  };
}
