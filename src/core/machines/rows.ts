import { sql, type Updateable } from "kysely";
import type { Scope } from "../../contract/api/access.ts";
import type { Machine } from "../../contract/api/machines.ts";
import { ID_PATTERN } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { BootRef } from "../../host/interface/machines.ts";
import type { DiskRef } from "../../host/interface/storage.ts";
import { fromJson } from "../../store/json.ts";
import { prepared } from "../../store/prepared.ts";
import type { Database } from "../../store/store.ts";
import type { Row, Tables } from "../../store/tables.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { presentMachineUpload } from "../objects/rows.ts";
import { packageReport } from "../packages/report.ts";
import { timeOf } from "../pages.ts";
import { presentMounts } from "../volumes/rows.ts";

export type MachineRow = Row<"machines">;

export function noSuchMachine(reference: string): BerthError {
  return new BerthError("not_found", `there is no machine ${JSON.stringify(reference)}`, {
    hint: "`berth ls` lists the machines of this project",
  });
}

/** Machines that are not being deleted. */
export function liveMachines(db: Database) {
  // A literal, so that the partial index on names applies.
  return db.selectFrom("machines").selectAll().where("desired", "!=", sql.lit("deleted"));
}

const liveBy = (column: "id" | "name") =>
  prepared((db, { projectId, reference }: { projectId: string; reference: string }) =>
    liveMachines(db).where("projectId", "=", projectId).where(column, "=", reference),
  );
const [byId, byName] = [liveBy("id"), liveBy("name")];

export async function lookUpMachine(
  db: Database,
  projectId: string,
  reference: string,
): Promise<MachineRow | undefined> {
  return (await (ID_PATTERN.test(reference) ? byId : byName)(db, { projectId, reference }))[0];
}

/** Checks the caller's scope, and finds a machine of its project by name or id. */
export async function findMachine(core: Core, caller: Caller, reference: string, scope: Scope): Promise<MachineRow> {
  requireScope(caller, scope);
  const row = await lookUpMachine(core.db, caller.projectId, reference);
  if (!row) throw noSuchMachine(reference);
  return row;
}

/** Runs `work` when it is this machine's turn, on its row as it stands then. */
export function operate<T>(
  core: Core,
  machine: MachineRow,
  work: (row: MachineRow, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  return core.operations.run(machine.id, async (signal) => work(await reload(core.db, machine), signal));
}

export async function reload(db: Database, machine: MachineRow): Promise<MachineRow> {
  const row = await lookUpMachine(db, machine.projectId, machine.id);
  if (!row) throw noSuchMachine(machine.name);
  return row;
}

/** A deletion does not wait its turn to be noted, so any change can find the machine gone. */
export async function change(
  db: Database,
  machine: MachineRow,
  changes: Updateable<Tables["machines"]>,
): Promise<MachineRow> {
  const row = await db
    .updateTable("machines")
    .set(changes)
    .where("id", "=", machine.id)
    .where("desired", "!=", "deleted")
    .returningAll()
    .executeTakeFirst();
  if (!row) throw noSuchMachine(machine.name);
  return row;
}

export function bootOf({ id, generation }: MachineRow): BootRef {
  return { machineId: id, generation };
}

export function diskOf({ id, diskId }: MachineRow): DiskRef {
  return { machineId: id, diskId };
}

export function presentMachine(row: MachineRow): Machine {
  const { id, name, state, reason, image, imageDigest, isolation, snapshotId, forkedFrom } = row;
  return {
    id,
    name,
    state,
    reason,
    image,
    imageDigest,
    isolation,
    accelerator: row.accelerator,
    host: row.host,
    ...fromJson(row.settings),
    labels: fromJson(row.labels),
    packages: packageReport(row),
    upload: presentMachineUpload(row),
    mounts: presentMounts(row),
    live: row.savedState !== null,
    snapshotId,
    forkedFrom,
    speculative: row.speculative === 1,
    taskId: row.taskId,
    environment: row.environment,
    createdAt: timeOf(row.createdAt),
    expiresAt: timeOf(row.expiresAt),
    archivedAt: timeOf(row.archivedAt),
  };
}
