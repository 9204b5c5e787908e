import type { Garbage, PruneResult } from "../../contract/api/storage.ts";
import { unless } from "../../lib/system-errors.ts";
import { type Caller, requireOperator } from "../access/caller.ts";
import { expiredLogs } from "../commands/retention.ts";
import type { Core } from "../core.ts";
import { spareStepsAsGarbage } from "../environments/cache.ts";
import { expiredSnapshots, removeUnwanted } from "../snapshots/delete.ts";
import { measured } from "../snapshots/rows.ts";
import { volumeGarbage } from "../volumes/space.ts";
import { removeImageIfUnused, unusedImages } from "./images.ts";
import { findLeftovers, removeLeftovers } from "./leftovers.ts";

type Removable = Garbage & { remove(): Promise<void> };

/** All that nobody can ask for any more. What is named, or in use, is never here. */
export async function findGarbage(core: Core): Promise<Removable[]> {
  const { storage, commands } = core.host;
  const found: Removable[] = await spareStepsAsGarbage(core);
  for (const row of await measured(core, await expiredSnapshots(core))) {
    found.push({ kind: "snapshot", name: row.id, bytes: row.bytes, remove: () => removeUnwanted(core, [row]) });
  }
  for (const { name, digest, bytes } of await unusedImages(core)) {
    found.push({
      kind: "image",
      name: `${name} (${digest.slice(0, 12)})`,
      bytes,
      remove: () => removeImageIfUnused(core, digest),
    });
  }
  const logs = await expiredLogs(core);
  if (logs.length > 0) {
    found.push({
      kind: "logs",
      name: `output of ${logs.length} old commands`,
      bytes: logs.reduce((sum, log) => sum + log.bytes, 0),
      async remove() {
        for (const { id } of logs) await commands.removeLog(id);
      },
    });
  }
  const { disks, snapshots } = await findLeftovers(core);
  for (const name of [...disks, ...snapshots]) {
    const bytes = snapshots.includes(name) ? await unless("ENOENT", storage.measureSnapshot(name, null)) : 0;
    found.push({ kind: "leftover", name, bytes: bytes ?? 0, remove: () => removeLeftovers(core, (id) => id === name) });
  }
  return [...found, ...(await volumeGarbage(core))];
}

export function presentGarbage({ kind, name, bytes }: Garbage): Garbage {
  return { kind, name, bytes };
}

export async function prune(core: Core, caller: Caller, { dryRun }: { dryRun: boolean }): Promise<PruneResult> {
  requireOperator(caller, dryRun ? "read" : "operate");
  const garbage = await findGarbage(core);
  const removed = garbage.map(presentGarbage);
  if (dryRun) return { removed, freed: 0 };
  const before = await core.host.storage.space();
  for (const item of garbage) await item.remove();
  await core.host.storage.reclaim();
  const fromPool = Math.max(0, before.onHost - (await core.host.storage.space()).onHost);
  return { removed, freed: fromPool + (garbage.find((item) => item.kind === "logs")?.bytes ?? 0) };
}
