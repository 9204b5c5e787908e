import { stat } from "node:fs/promises";
import { StringDecoder } from "node:string_decoder";
import type { Change } from "../../contract/api/diff.ts";
import { BerthError } from "../../contract/errors.ts";
import { unless } from "../../lib/system-errors.ts";
import type { HostDiff, Tree } from "../interface/diff.ts";
import { shareHistory } from "../objects/arrival.ts";
import { describeSubvolume } from "../storage/btrfs.ts";
import { snapshotPath } from "../storage/disks.ts";
import { openLayers, type Readers } from "./layers.ts";

export function openDiff(readers: Readers): HostDiff {
  const { pool, walker } = readers;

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
      const relatives = [ancestorId, from.snapshotId, to.snapshotId].flatMap((id) =>
        id ? snapshotPath(pool, id) : [],
      );
      const ancestor =
        ancestorId && (await shareHistory(relatives))
          ? await unless("ENOENT", describeSubvolume(snapshotPath(pool, ancestorId)))
          : undefined;
      using before = await openLayers(readers, from);
      using after = await openLayers(readers, to);
      // The copy of a microVM's files is new throughout, so there all of it is looked at.
      const sharedUntil = ancestor ? String(ancestor.createdIn) : null;
      const output = walker({ job: "diff", from: before, to: after, sharedUntil, ...options }, { signal });
      const decoder = new StringDecoder();
      let rest = "";
      for await (const piece of whileTheyLast([from, to], output)) {
        const lines = (rest + decoder.write(piece)).split("\n");
        rest = lines.pop() ?? "";
        for (const line of lines) yield JSON.parse(line) as Change;
      }
    },
    async *readFile(tree, path, signal) {
      using layers = await openLayers(readers, tree);
      yield* whileTheyLast([tree], walker({ job: "read", ...layers, path }, { signal }));
    },
  };
}
