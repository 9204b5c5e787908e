import { fromJson } from "../../store/json.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { saveNetwork } from "../network/plan.ts";
import { rulesInForce } from "../network/policy.ts";
import { removeAbandonedSnapshots } from "../snapshots/delete.ts";
import { record } from "../timeline/record.ts";
import { dropSpareSteps } from "./cache.ts";
import { followersOf, lookUpEnvironment, noSuchEnvironment } from "./rows.ts";

/** Its machines keep its rules as their own, so that deleting it neither opens nor closes anything. */
export async function deleteEnvironment(core: Core, caller: Caller, reference: string): Promise<void> {
  requireScope(caller, "operate");
  const { projectId } = caller;
  const deleted = await core.db.transaction().execute(async (db) => {
    const row = await lookUpEnvironment(db, projectId, reference);
    if (!row) return undefined;
    for (const { id } of await followersOf(db, row).execute()) {
      const rules = await rulesInForce(db, id);
      await saveNetwork(db, caller, id, { change: {}, rules, granted: [], revoked: [] });
      await db.updateTable("machines").set({ environment: null }).where("id", "=", id).execute();
    }
    await db.deleteFrom("environments").where("id", "=", row.id).execute();
    await record(db, caller, { kind: "environment.deleted", data: { name: row.name } });
    return row;
  });
  // A recipe that never built to its end has a cache too.
  const name = deleted?.name ?? reference;
  const keys = deleted ? fromJson(deleted.stepKeys) : [];
  const dropped = await dropSpareSteps(
    core,
    (step) => step.projectId === projectId && (step.environment === name || keys.includes(step.key)),
  );
  if (!deleted && dropped === 0) throw noSuchEnvironment(reference);
  await removeAbandonedSnapshots(core, projectId);
  await core.store.flush();
}
