// A sandbox is a machine that was made through the E2B door. Other machines are out of that door's sight, so a program
// that kills every sandbox, or gives one a timeout, cannot harm them.
import type { Updateable } from "kysely";
import type { Scope } from "../../contract/api/access.ts";
import type { Isolation, Machine } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { NetworkWish } from "../../store/tables/sandboxes.ts";
import type { Row, Tables } from "../../store/tables.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { liveMachines, type MachineRow, presentMachine } from "../machines/rows.ts";

export type { NetworkWish };

/** The operator's. docs/e2b.md describes each. */
export interface SandboxSettings {
  isolation: Isolation;
  openNetwork: boolean;
  allow: string[];
  publicPorts: boolean;
}

export type SandboxRow = MachineRow & Row<"sandboxes">;

export interface Sandbox
  extends Pick<SandboxRow, "template" | "defaultUser" | "onTimeout" | "endAt" | "pausedRetention"> {
  machine: Machine;
  metadata: Record<string, string>;
  network: NetworkWish;
  paused: boolean;
  publicPorts: boolean;
  /** When its retention ends. */
  deleteAt: number | null;
}

export function sandboxesIn(db: Database) {
  return liveMachines(db).innerJoin("sandboxes", "sandboxes.machineId", "machines.id").selectAll("sandboxes");
}

/** For a look at all of them, which would otherwise go through every machine. */
export function allSandboxes(db: Database) {
  return sandboxesIn(db).where("machines.id", "in", db.selectFrom("sandboxes").select("machineId"));
}

/** E2B's clients know a sandbox that has gone by the words "was not found". */
function noSuchSandbox(id: string): BerthError {
  return new BerthError("not_found", `sandbox ${JSON.stringify(id.slice(0, 200))} was not found`, {
    hint: "it was killed or timed out, or it is not one of this project's sandboxes",
  });
}

export async function findSandbox(core: Core, caller: Caller, id: string, scope: Scope): Promise<SandboxRow> {
  requireScope(caller, scope);
  const row = await sandboxesIn(core.db)
    .where((where) => where.and({ id, projectId: caller.projectId }))
    .executeTakeFirst();
  if (!row) throw noSuchSandbox(id);
  return row;
}

export async function changeSandbox(
  core: Core,
  row: SandboxRow,
  changes: Updateable<Tables["sandboxes"]>,
): Promise<SandboxRow> {
  await core.db.updateTable("sandboxes").set(changes).where("machineId", "=", row.id).execute();
  const changed = await sandboxesIn(core.db).where("id", "=", row.id).executeTakeFirst();
  if (!changed) throw noSuchSandbox(row.id);
  return changed;
}

export const isPaused = (row: SandboxRow): boolean => row.desired !== "running";

export function retainedUntil(row: SandboxRow): number | null {
  if (!isPaused(row) || row.pausedAt === null || row.pausedRetention === null) return null;
  return row.pausedAt + row.pausedRetention * 1000;
}

export function presentSandbox(row: SandboxRow): Sandbox {
  const { template, defaultUser, onTimeout, endAt, pausedRetention } = row;
  return {
    machine: presentMachine(row),
    template,
    metadata: fromJson(row.metadata),
    defaultUser,
    network: fromJson(row.network).wish,
    paused: isPaused(row),
    publicPorts: row.publicPorts === 1,
    onTimeout,
    endAt,
    pausedRetention,
    deleteAt: retainedUntil(row),
  };
}
