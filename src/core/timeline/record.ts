import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";

/** Notes that something happened. `kind` reads `noun.verb`, and `data` never holds a secret. */
export async function record(
  db: Database,
  by: Pick<Caller, "projectId" | "actor">,
  event: { kind: string; machineId?: string; taskId?: string; data?: object },
): Promise<void> {
  const { kind, machineId = null, data = {} } = event;
  const taskId = event.taskId ?? db.selectFrom("machines").select("taskId").where("id", "=", machineId);
  await db
    .insertInto("events")
    .values({ projectId: by.projectId, actor: by.actor, time: Date.now(), kind, machineId, taskId, data: toJson(data) })
    .execute();
}
