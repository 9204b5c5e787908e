import { deleteInBatches } from "../../store/batches.ts";
import type { Core } from "../core.ts";

const KEPT_MS = 90 * 86_400_000;
const BATCH = 500;

/** Every `berth run` leaves a task. One with no prompt and no machine loses its attempts in time, and nothing else. */
export async function forgetOldAttempts(core: Core): Promise<void> {
  const abandoned = core.db
    .selectFrom("tasks")
    .select("id")
    .where("prompt", "is", null)
    .where("id", "not in", core.db.selectFrom("machines").select("taskId"));
  const old = core.db
    .selectFrom("attempts")
    .select("seq")
    .where("lastAt", "<", Date.now() - KEPT_MS)
    .where("taskId", "in", abandoned)
    .limit(BATCH);
  await deleteInBatches(core.db.deleteFrom("attempts").where("seq", "in", old));
}
