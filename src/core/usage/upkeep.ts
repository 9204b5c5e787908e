import { type Core, inBackground } from "../core.ts";
import { isAlone } from "../servers/peers.ts";
import type { Every } from "../servers/schedule.ts";
import { mergeOldUsage } from "./ledger.ts";
import { readDueMeters, readMeters } from "./meter.ts";
import { enforceBudgets } from "./quotas.ts";

/** The last server may have died between a change and its reading. */
async function catchUp(core: Core): Promise<void> {
  const rows = await core.db
    .selectFrom("machines")
    .leftJoin("meters", "machineId", "id")
    .select("id")
    .where((where) => where.or([where("machines.state", "!=", "archived"), where("machineId", "is", null)]))
    .execute();
  await readMeters(
    core,
    rows.map((row) => row.id),
  );
}

/** What time asks of usage. */
export function tendUsage(core: Core, every: Every): void {
  // In a fleet, each host's steward does this.
  if (isAlone(core)) inBackground(core, "read meters", catchUp(core));
  every(2000, "meter machines", () => readDueMeters(core).then(() => enforceBudgets(core)));
  every(600_000, "merge old usage", () => mergeOldUsage(core.db));
}
