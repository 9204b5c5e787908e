// The results of steps. Each is a snapshot that listings leave out, and that stays for as long as its row here does.
import type { Garbage } from "../../contract/api/storage.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Workplace } from "../../store/tables/environments.ts";
import type { Row } from "../../store/tables.ts";
import type { Core } from "../core.ts";
import { removeAbandonedSnapshots } from "../snapshots/delete.ts";
import { IN_USE, measured } from "../snapshots/rows.ts";

export type CachedStep = Row<"cachedSteps">;

/** How long a step that no environment stands on is kept, for a build that is mended or an edit that is undone. */
const SPARE_MS = 7 * 24 * 3600 * 1000;

/** The step's result, if there is one that counts. Asking keeps it for longer. */
export function useCached(db: Database, { key, environment, notBefore }: Workplace): Promise<CachedStep | undefined> {
  return db
    .updateTable("cachedSteps")
    .set({ lastUsedAt: Date.now(), ...(environment !== null && { environment }) })
    .where("key", "=", key)
    .where("createdAt", ">=", notBefore)
    .returningAll()
    .executeTakeFirst();
}

/** Steps that neither an environment nor a build under way stands on. */
async function spareSteps(db: Database): Promise<CachedStep[]> {
  const holders = await db
    .selectFrom("environments")
    .select("stepKeys")
    .unionAll(db.selectFrom("builds").select("stepKeys"))
    .execute();
  const held = new Set(holders.flatMap(({ stepKeys }) => fromJson(stepKeys)));
  return (await db.selectFrom("cachedSteps").selectAll().execute()).filter(({ key }) => !held.has(key));
}

/** Forgets the spare steps that are `chosen`, and says how many. A snapshot stays until no machine stands on it. */
export async function dropSpareSteps(core: Core, chosen: (step: CachedStep) => boolean): Promise<number> {
  const dropped = await core.db.transaction().execute(async (db) => {
    const steps = (await spareSteps(db)).filter(chosen);
    for (const { key } of steps) await db.deleteFrom("cachedSteps").where("key", "=", key).execute();
    return steps;
  });
  for (const projectId of new Set(dropped.map((step) => step.projectId)))
    await removeAbandonedSnapshots(core, projectId);
  return dropped.length;
}

export async function expireSpareSteps(core: Core): Promise<void> {
  await dropSpareSteps(core, (step) => step.lastUsedAt < Date.now() - SPARE_MS);
}

/** For `prune`, which does not wait for them to expire. */
export async function spareStepsAsGarbage(core: Core): Promise<(Garbage & { remove(): Promise<void> })[]> {
  const spare = new Set((await spareSteps(core.db)).map((step) => step.snapshotId));
  if (spare.size === 0) return [];
  const unused = await core.db
    .selectFrom("snapshots")
    .selectAll()
    .where("cause", "=", "build")
    .where((where) => where.not(IN_USE))
    .execute();
  const rows = await measured(
    core,
    unused.filter(({ id }) => spare.has(id)),
  );
  if (rows.length === 0) return [];
  const ids = new Set(rows.map((row) => row.id));
  return [
    {
      kind: "snapshot",
      name: `${rows.length} cached build ${rows.length === 1 ? "step" : "steps"} that no environment uses`,
      bytes: rows.reduce((sum, row) => sum + row.bytes, 0),
      async remove() {
        await dropSpareSteps(core, (step) => ids.has(step.snapshotId));
      },
    },
  ];
}
