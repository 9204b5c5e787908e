import { stat } from "node:fs/promises";
import { StringDecoder } from "node:string_decoder";
import type { Change } from "../../contract/api/diff.ts";
import { BerthError } from "../../contract/errors.ts";
import { unless } from "../../lib/system-errors.ts";
import type { Images } from "../images/store.ts";
import type { HostDiff, Tree } from "../interface/diff.ts";
import { describeSubvolume } from "../storage/btrfs.ts";
import { snapshotPath } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";
import type { Layers } from "./walker/jobs.ts";
import type { Walker } from "./walker/run.ts";

export function openDiff({ pool, images, walker }: { pool: Pool; images: Images; walker: Walker }): HostDiff {
  const layersOf = ({ imageDigest, snapshotId }: Tree): Layers => ({
    image: images.rootOf(imageDigest),
    disk: snapshotId && snapshotPath(pool, snapshotId),
  });

  /** A snapshot that is deleted half-way reads as empty, so what was read from it must not pass for complete. */
  async function* whileTheyLast(trees: Tree[], output: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    async function check(): Promise<void> {
      for (const { snapshotId } of trees) {
        if (snapshotId === null || (await unless("ENOENT", stat(snapshotPath(pool, snapshotId))))) continue;
        throw new BerthError("not_found", `snapshot ${snapshotId} was deleted while it was being read`, {
          hint: "`berth snapshots` lists those that are left",
        });
      }
    }
    try {
      yield* output;
    } finally {
      await check();
    }
  }

  return {
    async *compare({ from, to, ancestorId, ...options }, signal) {
      const ancestor = ancestorId
        ? await unless("ENOENT", describeSubvolume(snapshotPath(pool, ancestorId)))
        : undefined;
      const sharedUntil = ancestor ? String(ancestor.createdIn) : null;
      const output = walker(
        { job: "diff", from: layersOf(from), to: layersOf(to), sharedUntil, ...options },
        { signal },
      );
      const decoder = new StringDecoder();
      let rest = "";
      for await (const piece of whileTheyLast([from, to], output)) {
        const lines = (rest + decoder.write(piece)).split("\n");
        rest = lines.pop() ?? "";
        for (const line of lines) yield JSON.parse(line) as Change;
      }
    },
    readFile: (tree, path, signal) =>
      whileTheyLast([tree], walker({ job: "read", ...layersOf(tree), path }, { signal })),
  };
}
