// The fleet's jobs that one server does for all.
import { sql } from "kysely";
import { unlessGone } from "../../contract/errors.ts";
import { databaseNow } from "../../store/dialect.ts";
import { inBackground } from "../core.ts";
import { liveMachines } from "../machines/rows.ts";
import type { Every } from "../servers/schedule.ts";
import { unlessAway } from "./away.ts";
import { drainOnce } from "./drain.ts";
import type { FleetCore } from "./fleet.ts";
import { markStranded, settleStranded } from "./lost.ts";
import { finishMove } from "./move.ts";
import { sweepHosts } from "./sweep.ts";

const SECOND = 1000;
const RETRY_MS = 30 * SECOND;
const DAY = 86_400 * SECOND;

async function finishMoves(core: FleetCore): Promise<void> {
  const owed = liveMachines(core.db).where("id", "in", core.db.selectFrom("moves").select("machineId"));
  for (const row of await owed.execute()) {
    if (!(await core.operations.taken(row.id)))
      inBackground(core, "finish a move", unlessAway(unlessGone(finishMove(core, row))));
  }
}

async function forgetOldPlaces({ db }: FleetCore): Promise<void> {
  await db.deleteFrom("claims").where("until", "<", databaseNow(db)).execute();
  const unusedBy = (table: "commands" | "snapshots" | "surveys") =>
    db.selectFrom(table).select("machineId").where("machineId", "=", sql.ref<string>("stays.machineId"));
  await db
    .deleteFrom("stays")
    .where("createdAt", "<", Date.now() - DAY)
    .where("machineId", "not in", db.selectFrom("machines").select("id"))
    .where((where) =>
      where.and(
        (["commands", "snapshots", "surveys"] as const).map((table) => where.not(where.exists(unusedBy(table)))),
      ),
    )
    .execute();
}

export function tendHosts(core: FleetCore, every: Every): void {
  const draining = new Set<string>();
  const triedAt = new Map<string, number>();
  const rested = (what: string): boolean => performance.now() - (triedAt.get(what) ?? -RETRY_MS) >= RETRY_MS;

  async function drain(name: string): Promise<void> {
    draining.add(name);
    await drainOnce(core, name).finally(() => {
      draining.delete(name);
      triedAt.set(`drain ${name}`, performance.now());
    });
  }

  every(SECOND / 2, "drain hosts", async () => {
    const rows = await core.db.selectFrom("hosts").select(["name", "drainProblem"]).where("draining", "=", 1).execute();
    for (const { name, drainProblem } of rows) {
      if (!draining.has(name) && (!drainProblem || rested(`drain ${name}`)))
        inBackground(core, "drain a host", drain(name));
    }
  });
  every(SECOND / 2, "mark lost hosts' machines", () => markStranded(core));
  every(SECOND, "settle lost hosts' machines", async () => {
    for (const what of triedAt.keys()) if (rested(what)) triedAt.delete(what);
    for (const id of await settleStranded(core, (each) => !rested(each))) triedAt.set(id, performance.now());
  });
  every(SECOND, "finish what waited for a host", () => sweepHosts(core));
  every(5 * SECOND, "finish moves", () => finishMoves(core));
  every(3600 * SECOND, "forget where deleted machines were", () => forgetOldPlaces(core));
}
