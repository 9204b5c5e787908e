// When to look inside a machine. One that does nothing is never surveyed, and one that does much is not surveyed faster.

import type { Core } from "../core.ts";
import { isAlone } from "../servers/peers.ts";
import { stewarded } from "../servers/stewards.ts";
import { observe } from "./observe.ts";

/** Whether something is waiting to be recorded, and may be. What the guest causes by itself waits for its allowance. */
export function claimLook(core: Core, machineId: string): boolean {
  const cause = core.timeline.due.get(machineId);
  return cause === "command" || (cause === "guest" && core.timeline.looks.take(machineId));
}

function noteGuest(core: Core, machineId: string): void {
  if (!core.timeline.due.has(machineId)) core.timeline.due.set(machineId, "guest");
}

export async function noteReports(core: Core): Promise<void> {
  for (const machineId of await core.host.observer.reporting()) noteGuest(core, machineId);
}

/** It runs every second, and waits for nothing that it starts. */
export async function lookWhereDue(core: Core): Promise<void> {
  const { due, restUntil } = core.timeline;
  await noteReports(core);
  for (const [machineId, until] of restUntil) if (until <= performance.now()) restUntil.delete(machineId);
  for (const machineId of due.keys()) {
    if (restUntil.has(machineId) || core.turns.busy(`observe:${machineId}`)) continue;
    if (claimLook(core, machineId)) void observe(core, machineId);
  }
}

/** Finds the disks that were written with no command and no new program. To a new server, all that are open were. */
export async function noteWrittenDisks(core: Core): Promise<void> {
  const { diskVersions } = core.timeline;
  const all = core.db.selectFrom("surveys").select(["diskId", "machineId"]).where("open", "=", 1);
  const own = core.db.selectFrom("machines").select("id").where(stewarded(core));
  const open = await (isAlone(core) ? all : all.where("machineId", "in", own)).execute();
  const before = new Map(diskVersions);
  diskVersions.clear();
  for (const { diskId, machineId } of open) {
    const version = await core.host.observer.diskVersion(diskId);
    if (version === undefined || version !== before.get(diskId)) noteGuest(core, machineId);
    if (version !== undefined) diskVersions.set(diskId, version);
  }
}

export async function forgetRemovedDisks(core: Core): Promise<void> {
  const { db, host } = core;
  await db
    .deleteFrom("surveys")
    .where("open", "=", 0)
    .where("diskId", "not in", db.selectFrom("machines").select("diskId"))
    .execute();
  // Listed before the rows are read, so that a new disk's list is not taken for a leftover.
  const stored = await host.observer.surveyed();
  const wanted = new Set((await db.selectFrom("surveys").select("diskId").execute()).map(({ diskId }) => diskId));
  for (const diskId of stored) if (!wanted.has(diskId)) await host.observer.forget(diskId);
}
