// What becomes of the machines of a lost host. Their commands end by themselves, as the router's `ended` gives up on it.
import { unlessGone } from "../../contract/errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import { finishDeletion } from "../machines/delete.ts";
import { change, type MachineRow, operate } from "../machines/rows.ts";
import { lastUpload } from "../objects/backups.ts";
import { timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import type { FleetCore } from "./fleet.ts";
import { recover } from "./recover.ts";

const AT_ONCE = 4;

const wasLost = ({ host }: MachineRow): string => `its host "${host}" was lost`;
const saysSo = (row: MachineRow): boolean => row.state === "failed" && (row.reason?.startsWith(wasLost(row)) ?? false);

function stranded(db: Database) {
  return db
    .selectFrom("machines")
    .selectAll()
    .where("host", "in", db.selectFrom("hosts").select("name").where("lostAt", "is not", null))
    .where((where) => where.or([where("state", "!=", "archived"), where("desired", "=", "deleted")]));
}

export async function markStranded(core: FleetCore): Promise<void> {
  for (const { id } of (await stranded(core.db).execute()).filter((row) => !saysSo(row) && row.desired !== "deleted")) {
    await core.db.transaction().execute(async (db) => {
      const row = await stranded(db).where("id", "=", id).where("desired", "!=", "deleted").executeTakeFirst();
      if (!row) return;
      const upload = await lastUpload(db, row);
      const reason = upload
        ? `${wasLost(row)}; \`berth recover ${row.name}\` brings it back as it was at ${timeOf(upload.asOf)}, without what it wrote since`
        : `${wasLost(row)}, and it was never uploaded, so it waits for that host`;
      await change(db, row, { state: "failed", reason });
      await record(db, system(row.projectId), { kind: "machine.failed", machineId: id, data: { reason } });
    });
  }
}

/** Finishes the deletions that waited for a host, and brings back the machines that ask for it. False if one could not be. */
export async function settleStranded(core: FleetCore): Promise<boolean> {
  let whole = true;
  async function settle(machine: MachineRow): Promise<unknown> {
    if (machine.desired === "deleted") return finishDeletion(core, machine.id);
    if (!fromJson(machine.settings).autoRecover || !(await lastUpload(core.db, machine))) return undefined;
    return operate(core, machine, async (row, signal) => {
      if (row.host === machine.host) await recover(core, row, { by: system(row.projectId), signal });
    });
  }
  await mapLimited(await stranded(core.db).execute(), AT_ONCE, (machine) =>
    unlessGone(settle(machine)).catch((err: unknown) => {
      whole = false;
      core.log.error({ err, machine: machine.id }, "cannot bring back or delete a lost host's machine");
    }),
  );
  return whole;
}
