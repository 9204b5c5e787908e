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
  // What a dead server knew of its use went with it.
  core.activity.touch(machine.id);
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

/** False if some of it must be tried again. */
async function review(core: Core, host: string): Promise<boolean> {
  const rows = await core.db
    .selectFrom("machines")
    .selectAll()
    .where(onHosts([host]))
    .where((where) => where.or([where("desired", "!=", "archived"), where("state", "!=", "archived")]))
    .execute();
  let whole = true;
  const attempt = <T>(row: MachineRow, work: Promise<T>): Promise<T | undefined> =>
    unlessGone(work).catch((err: unknown) => {
      if (hasCode(err, "unavailable", "outcome_unknown")) whole = false;
      else core.log.error({ err, machine: row.id }, "cannot bring a machine back");
      return undefined;
    });
  const adopted = await mapLimited(rows, AT_ONCE, (row) => attempt(row, adopt(core, row)));
  const unsettled = rows.filter((_, index) => adopted[index] === false);
  await mapLimited(unsettled, BOOTS_AT_ONCE, (row) => attempt(row, reconcile(core, row)));
  // A server may have died between a change and its reading.
  if (whole)
    await readMeters(
      core,
      rows.map(({ id }) => id),
    );
  return whole;
}

/** It waits for nothing that it starts, as one machine's turn can be long in coming. */
export async function reviewDueHosts(core: Core): Promise<void> {
  async function reviewOrRetry(host: string): Promise<void> {
    const [outcome] = await Promise.allSettled([review(core, host)]);
    if (outcome.status === "fulfilled" && outcome.value) return;
    await sleep(RETRY_MS, undefined, { ref: false });
    core.stewards.review(host);
    if (outcome.status === "rejected") throw outcome.reason;
  }
  for (const host of core.stewards.takeDue()) inBackground(core, "review a host's machines", reviewOrRetry(host));
}

/** Also those of machines that are on no host, and so have no steward. */
export async function finishAbandonedDeletions(core: Core): Promise<void> {
  for (const { id } of await core.db.selectFrom("machines").select("id").where("desired", "=", "deleted").execute())
    if (!(await core.operations.taken(id))) inBackground(core, "finish a deletion", finishDeletion(core, id));
}
