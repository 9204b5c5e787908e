// What becomes of the machines of a lost host. Their commands end by themselves, as the router's `ended` gives up on it.
import { sql } from "kysely";
import { unlessGone } from "../../contract/errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import { finishDeletion } from "../machines/delete.ts";
import { change, type MachineRow, operate } from "../machines/rows.ts";
import { lastUpload } from "../objects/backups.ts";
import { HAS_LOCAL_DISK, RESTING_MARK } from "../objects/rows.ts";
import { record } from "../timeline/record.ts";
import { mountsOf, volumeIdsIn } from "../volumes/rows.ts";
import type { FleetCore } from "./fleet.ts";
import { recover } from "./recover.ts";
import { SAYS_LOST, strandedReason } from "./stranded.ts";

const AT_ONCE = 4;

const onLostHosts = (db: Database) =>
  db
    .selectFrom("machines")
    .selectAll()
    .where("host", "in", db.selectFrom("hosts").select("name").where("lostAt", "is not", null));

/** Those that do not say yet that their host is lost. One that is archived and wholly uploaded has nothing to say. */
function unmarked(db: Database) {
  return onLostHosts(db)
    .where("desired", "!=", "deleted")
    .where(HAS_LOCAL_DISK)
    .where(sql<boolean>`(state <> 'archived' or coalesce("uploadOf", '') <> ${RESTING_MARK})`)
    .where(sql<boolean>`(state not in ('failed', 'archived') or not ${SAYS_LOST})`);
}

export async function markStranded(core: FleetCore): Promise<void> {
  for (const { id } of await unmarked(core.db).execute()) {
    await core.db.transaction().execute(async (db) => {
      const row = await unmarked(db).where("id", "=", id).executeTakeFirst();
      if (!row) return;
      const reason = await strandedReason(db, row);
      await change(db, row, { reason, ...(row.state !== "archived" && { state: "failed" }) });
      await record(db, system(row.projectId), {
        kind: "machine.hostLost",
        machineId: id,
        data: { host: row.host },
        summary: reason,
      });
    });
  }
}

/**
 * Finishes the deletions that waited for a host, and brings back the machines that ask for it, but for those that
 * `rests`. Returns the ids of those that failed.
 */
export async function settleStranded(core: FleetCore, rests: (id: string) => boolean): Promise<string[]> {
  const failed: string[] = [];
  async function settle(machine: MachineRow): Promise<unknown> {
    if (machine.desired === "deleted") return finishDeletion(core, machine.id);
    if (!fromJson(machine.settings).autoRecover || volumeIdsIn(mountsOf(machine)).length > 0) return undefined;
    if (!(await lastUpload(core.db, machine))) return undefined;
    return operate(core, machine, async (row, signal) => {
      if (row.host === machine.host) await recover(core, row, { by: system(row.projectId), signal });
    });
  }
  const stranded = onLostHosts(core.db).where(sql<boolean>`(state <> 'archived' or desired = 'deleted')`);
  const due = (await stranded.execute()).filter(({ id }) => !rests(id));
  await mapLimited(due, AT_ONCE, (machine) =>
    unlessGone(settle(machine)).catch((err: unknown) => {
      failed.push(machine.id);
      core.log.error({ err, machine: machine.id }, "cannot bring back or delete a lost host's machine");
    }),
  );
  return failed;
}
