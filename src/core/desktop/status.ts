import { setTimeout as sleep } from "node:timers/promises";
import type { Desktop, DesktopRequest } from "../../contract/api/desktop.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, type MachineRow, reload } from "../machines/rows.ts";
import { timeOf } from "../pages.ts";
import { holderFor } from "./lock.ts";
import { screenOf } from "./screen.ts";

const LOOK_MS = 250;

export function presentRequest(row: Row<"desktopRequests">, machineName: string): DesktopRequest {
  return { machineId: row.machineId, machineName, reason: row.reason, by: row.actor, createdAt: timeOf(row.createdAt) };
}

export async function presentDesktop(db: Database, { id, name }: MachineRow, holder?: string): Promise<Desktop> {
  // In this order, whoever finds the request and the lease gone also finds the hand-back that ended them.
  const request = await db.selectFrom("desktopRequests").selectAll().where("machineId", "=", id).executeTakeFirst();
  const lease = await db.selectFrom("desktopLeases").selectAll().where("machineId", "=", id).executeTakeFirst();
  const last = await db.selectFrom("desktopHandBacks").selectAll().where("machineId", "=", id).executeTakeFirst();
  const screen = await screenOf(db, id);
  return {
    started: screen !== undefined,
    ...(screen ?? { mode: null, width: null, height: null }),
    control: lease
      ? {
          by: lease.actor,
          since: timeOf(lease.createdAt),
          expiresAt: timeOf(lease.expiresAt),
          yours: lease.holder === holder,
        }
      : null,
    request: request ? presentRequest(request, name) : null,
    lastHandBack: last ? { by: last.actor, how: last.how, note: last.note, at: timeOf(last.createdAt) } : null,
  };
}

/** With `wait`, in seconds, it first waits until no person has control or is asked for. */
export async function getDesktop(
  core: Core,
  caller: Caller,
  reference: string,
  { wait, viewer }: { wait: number; viewer?: string | undefined },
  signal: AbortSignal,
): Promise<Desktop> {
  const deadline = performance.now() + wait * 1000;
  for (let machine = await findMachine(core, caller, reference, "read"); ; machine = await reload(core.db, machine)) {
    const desktop = await presentDesktop(core.db, machine, holderFor(caller, viewer));
    if (!(desktop.control || desktop.request) || performance.now() >= deadline) return desktop;
    await sleep(LOOK_MS, undefined, { signal });
  }
}
