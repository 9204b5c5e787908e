// The gateway's decisions become events. A machine makes them at will, so their rate and their number are bounded.
import type { Decision, NetworkEvent } from "../../contract/network/control.ts";
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { record } from "../timeline/record.ts";
import { noteDenials } from "./denials.ts";

/** For each machine. */
const EVENTS_KEPT = 20_000;
const KINDS = ["network.allowed", "network.denied", "network.dropped"];

/** Ordinary traffic, denials and uses of secrets each have an allowance, so that none hides another. */
const classOf = ({ kind, secrets }: Decision): string => (secrets.length > 0 ? "secret" : kind);

async function recordFor(core: Core, db: Database, machineId: string, events: NetworkEvent[]): Promise<void> {
  const machine = await db.selectFrom("machines").select("projectId").where("id", "=", machineId).executeTakeFirst();
  if (!machine) return;
  const by = system(machine.projectId);
  const decisions = events.filter((event) => event.kind !== "dropped");
  await noteDenials(db, machineId, decisions);

  let dropped = events.reduce((sum, { kind, count }) => (kind === "dropped" ? sum + count : sum), 0);
  for (const decision of decisions) {
    const { kind, machineId: _, ...data } = decision;
    const fits = core.decisionAllowance.take(`${machineId} ${classOf(decision)}`);
    if (fits) await record(db, by, { kind: `network.${kind}`, machineId, data });
    else dropped += decision.count;
  }
  if (dropped > 0) await record(db, by, { kind: "network.dropped", machineId, data: { count: dropped } });
}

/** When it resolves, every decision made before the call is in the database. */
export function recordDecisions(core: Core): Promise<void> {
  return core.turns.take("decisions", async () => {
    for (const [machineId, events] of Map.groupBy(await core.host.network.takeEvents(), (event) => event.machineId)) {
      await core.db.transaction().execute((db) => recordFor(core, db, machineId, events));
    }
  });
}

export async function forgetOldDecisions(core: Core): Promise<void> {
  const decisions = core.db.selectFrom("events").where("kind", "in", KINDS);
  const crowded = await decisions
    .select("machineId")
    .groupBy("machineId")
    .having(({ fn }) => fn.countAll(), ">", EVENTS_KEPT)
    .execute();
  for (const { machineId } of crowded) {
    const its = decisions.select("seq").where("machineId", "=", machineId);
    const newestToGo = its.orderBy("seq", "desc").limit(1).offset(EVENTS_KEPT);
    await core.db.deleteFrom("events").where("seq", "in", its).where("seq", "<=", newestToGo).execute();
  }
}
