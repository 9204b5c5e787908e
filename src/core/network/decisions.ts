// The gateway's decisions become events. A machine makes them at will, so bursts are summarised and the rest rationed.

import type { Decision, NetworkEvent } from "../../contract/network/control.ts";
import { within } from "../../lib/waiting.ts";
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { topic } from "../servers/peers.ts";
import { countDropped, recordRationed } from "../timeline/rationed.ts";
import { noteDenials } from "./denials.ts";

/** More than this many like decisions at once are one event. */
const BURST = 3;
const TARGETS_LISTED = 20;
const EVAL_DECISIONS = 10_000;
const STEWARD_MS = 5000;

const RECORD = topic<null>("record-decisions");
const OF_EVAL = topic<{ id: string; events: NetworkEvent[] }>("eval-decisions");

/** `HOST[:PORT]` of a target. */
const placeOf = (target: string): string => /^(?:\S+ )?([^/]*)/.exec(target)?.[1] ?? target;

/** Decisions are alike if they differ only in method and path, as those of an `npm install` do. */
export function summariseBursts(decisions: Decision[]): (Decision & { targets?: string[] })[] {
  const alike = Map.groupBy(decisions, ({ kind, protocol, target, rule, reason, secrets }) =>
    JSON.stringify([kind, protocol, placeOf(target), rule, reason, secrets]),
  );
  return [...alike.values()].flatMap((group) => {
    const last = group.at(-1);
    if (!last || group.length <= BURST) return group;
    return {
      ...last,
      target: placeOf(last.target),
      count: group.reduce((sum, { count }) => sum + count, 0),
      targets: group.slice(0, TARGETS_LISTED).map(({ target }) => target.slice(0, 200)),
    };
  });
}

async function recordFor(core: Core, db: Database, machineId: string, events: NetworkEvent[]): Promise<void> {
  // By its chain, so that the last requests of a machine that is gone are recorded too.
  const chain = await db.selectFrom("chains").select("projectId").where("id", "=", machineId).executeTakeFirst();
  if (!chain) return;
  const by = system(chain.projectId);
  const decisions = events.filter((event) => event.kind !== "dropped");
  if (await db.selectFrom("machines").select("id").where("id", "=", machineId).executeTakeFirst())
    await noteDenials(db, machineId, decisions);

  for (const { kind, machineId: _, ...data } of summariseBursts(decisions)) {
    const { count, rule, secrets } = data;
    const place = placeOf(data.target);
    const about = `${kind} ${place}${rule === undefined ? "" : ` by rule ${rule}`}`;
    await recordRationed(core, db, by, { kind: `network.${kind}`, machineId, data, count, about });
    if (secrets.length === 0) continue;
    const use = { kind: "secret.used", machineId, data, count, about: `${secrets.join(", ")} for ${place}` };
    await recordRationed(core, db, by, use);
  }
  const count = events.reduce((sum, event) => (event.kind === "dropped" ? sum + event.count : sum), 0);
  if (count > 0) await countDropped(db, by.projectId, { machineId, kind: "network", count });
}

/** False if that eval is not running here. */
function noteForEval(core: Core, id: string, events: NetworkEvent[]): boolean {
  const ofEval = core.evals.decisions.get(id);
  ofEval?.push(...events.filter((event) => event.kind !== "dropped").slice(0, EVAL_DECISIONS - ofEval.length));
  return ofEval !== undefined;
}

/** Of the hosts that this server looks after. */
export function recordOwnDecisions(core: Core): Promise<void> {
  return core.ownTurns.take("decisions", async () => {
    for (const [id, events] of Map.groupBy(await core.host.network.takeEvents(), (event) => event.machineId)) {
      if (noteForEval(core, id, events)) continue;
      if (id.startsWith("m-")) await core.db.transaction().execute((db) => recordFor(core, db, id, events));
      else core.peers.tell(OF_EVAL, { id, events });
    }
  });
}

/** When it resolves, every decision made before the call is in the database. */
export async function recordDecisions(core: Core): Promise<void> {
  // A server that is stuck holds up nobody's reading. Its successor records them.
  await Promise.all([recordOwnDecisions(core), within(core.peers.ask(RECORD, null), STEWARD_MS)]);
}

export function shareDecisions(core: Core): void {
  core.peers.on(RECORD, () => recordOwnDecisions(core));
  core.peers.on(OF_EVAL, ({ id, events }) => void noteForEval(core, id, events));
}
