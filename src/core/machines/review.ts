// A fleet's form of the recovery at start-up. Other servers are at work meanwhile, so each machine is looked at in its turn.
import { setTimeout as sleep } from "node:timers/promises";
import { hasCode, unlessGone } from "../../contract/errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { system } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { resumeManifest } from "../packages/manifest.ts";
import { onHosts } from "../servers/stewards.ts";
import { readMeters } from "../usage/meter.ts";
import { applyToBoot } from "./boot-spec.ts";
import { converge } from "./converge.ts";
import { finishDeletion } from "./delete.ts";
import { BOOTS_AT_ONCE, carriesOn, reconcile } from "./recover.ts";
import { change, type MachineRow, operate } from "./rows.ts";

const AT_ONCE = 16;
const RETRY_MS = 3000;

/** False if it must boot, stop or go, which takes longer. */
async function adopt(core: Core, machine: MachineRow): Promise<boolean | undefined> {
  if (machine.desired === "deleted") return false;
  return operate(core, machine, async (row, signal) => {
    if (row.state === "failed" || (row.state === "archived" && row.desired === "archived")) return true;
    const boot = await core.host.machines.status(row.id);
    try {
      await applyToBoot(core, row);
    } catch (err) {
      if (hasCode(err, "unavailable", "outcome_unknown")) throw err;
      core.log.error({ err, machine: row.id }, "cannot adopt a machine; restarting it");
      await change(core.db, row, { state: "stopping" });
      return false;
    }
    if (!carriesOn(row, boot)) return false;
    await resumeManifest(core, await converge(core, row, { by: system(row.projectId), signal }));
    return true;
  });
}

/** Returns those that must be tried again, as their host or the database was away. */
async function reviewOnce(core: Core, rows: MachineRow[]): Promise<MachineRow[]> {
  const again: MachineRow[] = [];
  const attempt = <T>(row: MachineRow, work: Promise<T>): Promise<T | undefined> =>
    unlessGone(work).catch((err: unknown) => {
      if (hasCode(err, "unavailable", "outcome_unknown")) again.push(row);
      else core.log.error({ err, machine: row.id }, "cannot bring a machine back");
      return undefined;
    });
  const adopted = await mapLimited(rows, AT_ONCE, (row) => attempt(row, adopt(core, row)));
  const unsettled = rows.filter((_, index) => adopted[index] === false);
  await mapLimited(unsettled, BOOTS_AT_ONCE, (row) => attempt(row, reconcile(core, row)));
  return again;
}

async function review(core: Core, host: string): Promise<void> {
  const rows = await core.db
    .selectFrom("machines")
    .selectAll()
    .where(onHosts([host]))
    .where((where) => where.or([where("desired", "!=", "archived"), where("state", "!=", "archived")]))
    .execute()
    .catch(async (error: unknown) => {
      await sleep(RETRY_MS, undefined, { ref: false });
      core.stewards.review(host);
      throw error;
    });
  const ids = rows.map(({ id }) => id);
  // What a dead server knew of their use went with it.
  for (const id of ids) core.activity.touch(id);
  for (let left = await reviewOnce(core, rows); left.length > 0; left = await reviewOnce(core, left)) {
    await sleep(RETRY_MS, undefined, { ref: false });
    // Its next steward begins afresh.
    if (!core.stewards.hosts().includes(host)) return;
  }
  // A server may have died between a change and its reading.
  await readMeters(core, ids);
}

/** It waits for nothing that it starts, as one machine's turn can be long in coming. */
export async function reviewDueHosts(core: Core): Promise<void> {
  for (const host of core.stewards.takeDue()) inBackground(core, "review a host's machines", review(core, host));
}

/** Also those of machines that are on no host, and so have no steward. */
export async function finishAbandonedDeletions(core: Core): Promise<void> {
  for (const { id } of await core.db.selectFrom("machines").select("id").where("desired", "=", "deleted").execute())
    if (!(await core.operations.taken(id))) inBackground(core, "finish a deletion", finishDeletion(core, id));
}
