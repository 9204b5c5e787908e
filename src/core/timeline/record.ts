import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";

/** Notes that something happened. `kind` reads `noun.verb`, and `data` never holds a secret. */
export async function record(
  db: Database,
  by: Pick<Caller, "projectId" | "actor">,
  event: { kind: string; machineId?: string; data?: object },
): Promise<void> {
  const { kind, machineId = null, data = {} } = event;
  await db
    .insertInto("events")
    .values({ projectId: by.projectId, actor: by.actor, time: Date.now(), kind, machineId, data: toJson(data) })
    .execute();
}
