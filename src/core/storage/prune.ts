import type { Garbage, Prune, PruneResult } from "../../contract/api/storage.ts";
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

/** On one host, a disk that is said to be dropped and is there all the same is the one that its machine resumes from. */
async function disksToResumeFrom(core: Core): Promise<Set<string>> {
  if (core.fleet) return new Set();
  const dropped = core.db.selectFrom("machines").select("diskId").whereRef("droppedDiskId", "=", "diskId");
  return new Set((await dropped.execute()).map((row) => row.diskId));
}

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
  const awaited = await disksToResumeFrom(core);
  for (const name of [...disks.filter((id) => !awaited.has(id)), ...snapshots]) {
    const bytes = snapshots.includes(name) ? await unless("ENOENT", storage.measureSnapshot(name, null)) : 0;
    found.push({ kind: "leftover", name, bytes: bytes ?? 0, remove: () => removeLeftovers(core, (id) => id === name) });
  }
  return [...found, ...(await volumeGarbage(core))];
}

export function presentGarbage({ kind, name, bytes }: Garbage): Garbage {
  return { kind, name, bytes };
}

export async function prune(core: Core, caller: Caller, { dryRun, leftovers }: Prune): Promise<PruneResult> {
  requireOperator(caller, dryRun ? "read" : "operate");
  const found = await findGarbage(core);
  // If the database was put back to an earlier time, a leftover is somebody's newer work.
  const isKept = ({ kind }: Garbage): boolean => kind === "leftover" && !leftovers;
  const garbage = found.filter((item) => !isKept(item));
  const [removed, kept] = [garbage.map(presentGarbage), found.filter(isKept).map(presentGarbage)];
  if (dryRun) return { removed, kept, freed: 0 };
  const before = await core.host.storage.space();
  for (const item of garbage) await item.remove();
  await core.host.storage.reclaim();
  const fromPool = Math.max(0, before.onHost - (await core.host.storage.space()).onHost);
  return { removed, kept, freed: fromPool + (garbage.find((item) => item.kind === "logs")?.bytes ?? 0) };
}
