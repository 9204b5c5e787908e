// What time does to machines: ttl, idleness, deleteAfter and scheduled snapshots.

import { type SqlBool, sql } from "kysely";
import type { MachineSettings } from "../../contract/api/machines.ts";
import { unlessGone } from "../../contract/errors.ts";
import { formatDuration } from "../../contract/units.ts";
import { fromJson } from "../../store/json.ts";
import { system } from "../access/caller.ts";
import { OWN_COMMAND } from "../commands/own.ts";
import { type Core, inBackground } from "../core.ts";
import { isAlone } from "../servers/peers.ts";
import { stewarded } from "../servers/stewards.ts";
import { takeSnapshot } from "../snapshots/take.ts";
import { isSpent, quotaOf } from "../usage/quota-checks.ts";
import { destroy } from "./delete.ts";
import { idleHere, idleSeconds } from "./idleness.ts";
import { moveTo } from "./lifecycle.ts";
import { liveMachines, type MachineRow, operate } from "./rows.ts";

/** How long an ephemeral machine waits for its command. */
const UNCLAIMED_SECONDS = 60;

/** Where a started machine should go after this long idle, if anywhere. */
export function idleMove(
  state: string,
  settings: MachineSettings,
  idleSeconds: number,
): "asleep" | "archived" | undefined {
  if (state !== "running" && state !== "asleep") return undefined;
  if (settings.archiveAfter !== null && idleSeconds >= settings.archiveAfter) return "archived";
  return state === "running" && settings.sleepAfter !== null && idleSeconds >= settings.sleepAfter
    ? "asleep"
    : undefined;
}

function act(core: Core, what: string, work: Promise<unknown>): void {
  inBackground(core, what, unlessGone(work));
}

async function settle(core: Core, row: MachineRow, signal: AbortSignal): Promise<void> {
  const by = system(row.projectId);
  const idle = await idleSeconds(core, row.id);
  const move = idleMove(row.state, fromJson(row.settings), idle);
  if (move === "archived" && row.ephemeral) return;
  if (move) await moveTo(core, row, move, { by, signal, reason: `idle for ${formatDuration(idle)}` });
}

async function snapshotIsDue(core: Core, row: MachineRow): Promise<boolean> {
  const { snapshotEvery } = fromJson(row.settings);
  if (snapshotEvery === null || row.state !== "running") return false;
  const latest = await core.db
    .selectFrom("snapshots")
    .select(({ fn }) => fn.max<number | null>("createdAt").as("at"))
    .where("machineId", "=", row.id)
    .where("cause", "!=", "backup")
    .executeTakeFirst();
  return Date.now() - (latest?.at ?? row.createdAt) >= snapshotEvery * 1000;
}

async function hasServedItsPurpose(core: Core, row: MachineRow): Promise<boolean> {
  if (!row.ephemeral) return false;
  const first = await core.db
    .selectFrom("commands")
    .select("state")
    .where("machineId", "=", row.id)
    .where("fingerprint", "!=", OWN_COMMAND)
    .orderBy("seq")
    .limit(1)
    .executeTakeFirst();
  if (first) return first.state !== "running";
  return idleHere(core, row.id) > UNCLAIMED_SECONDS && (await idleSeconds(core, row.id)) > UNCLAIMED_SECONDS;
}

const CLOCKS = ["sleepAfter", "archiveAfter", "snapshotEvery"] satisfies (keyof MachineSettings)[];
const HAS_A_CLOCK = sql<SqlBool>`(ephemeral = 1 or ${sql.raw(
  CLOCKS.map((name) => `json_extract(settings, '$.${name}') is not null`).join(" or "),
)})`;

/** Looks at the machines that have a clock and are not archived. It runs every second, and waits for nothing that it starts. */
export async function tendStartedMachines(core: Core): Promise<void> {
  const rows = await liveMachines(core.db)
    .where("desired", "in", ["running", "asleep"])
    .where(stewarded(core))
    .where(HAS_A_CLOCK)
    .execute();
  const timed = rows.filter((row) => row.state === "running" && idleMove(row.state, fromJson(row.settings), Infinity));
  if (timed.length > 0) {
    const unseen = new Set(timed.map((row) => row.id));
    for (const counters of await core.host.machines.activity([...unseen])) {
      core.activity.observe(counters.machineId, counters);
      unseen.delete(counters.machineId);
    }
    // A host that does not answer says nothing of its machines' work.
    if (!isAlone(core)) for (const id of unseen) core.activity.touch(id);
  }
  for (const row of rows) {
    if (core.operations.busy(row.id)) continue;
    if (await hasServedItsPurpose(core, row)) {
      act(core, "delete a machine", destroy(core, system(row.projectId), row, "its command ended"));
    } else if (idleMove(row.state, fromJson(row.settings), idleHere(core, row.id))) {
      act(
        core,
        "put an idle machine away",
        operate(core, row, (fresh, signal) => settle(core, fresh, signal)),
      );
    } else if (await snapshotIsDue(core, row)) {
      const take = (fresh: MachineRow): Promise<unknown> =>
        takeSnapshot(core, system(row.projectId), fresh, { cause: "schedule" });
      act(core, "take a scheduled snapshot", operate(core, row, take));
    }
  }
}

/** Wakes the machines that were put to sleep while a transfer through this server was under way. */
export async function wakeStalledMachines(core: Core): Promise<void> {
  const inUse = core.activity.allInUse();
  if (inUse.length === 0) return;
  const isStalled = (row: MachineRow): boolean =>
    row.state === "asleep" && core.activity.inUse(row.id) && fromJson(row.settings).autoResume;
  async function wake(row: MachineRow, signal: AbortSignal): Promise<void> {
    if (!isStalled(row) || isSpent(await quotaOf(core.db, row.projectId))) return;
    await moveTo(core, row, "running", { by: system(row.projectId), signal });
  }
  for (const row of await liveMachines(core.db).where("id", "in", inUse).where("state", "=", "asleep").execute())
    if (isStalled(row) && !core.operations.busy(row.id)) act(core, "wake a machine", operate(core, row, wake));
}

/** Deletes machines whose `ttl` or `deleteAfter` has run out. */
export async function deleteExpiredMachines(core: Core): Promise<void> {
  const now = Date.now();
  const past = (clock: "expiresAt" | "deleteAt") => core.db.selectFrom("machines").select("id").where(clock, "<=", now);
  // Given an `or`, SQLite reads every machine.
  const rows = await liveMachines(core.db)
    .where("id", "in", past("expiresAt").unionAll(past("deleteAt")))
    .execute();
  for (const row of rows) {
    const expired = row.expiresAt !== null && row.expiresAt <= now;
    // Somebody is resuming or changing it just now, which may stop that clock.
    if (!expired && (await core.operations.taken(row.id))) continue;
    const reason = expired ? "its ttl ended" : "it was archived for longer than deleteAfter";
    act(core, "delete an expired machine", destroy(core, system(row.projectId), row, reason));
  }
}
