import { type Checkpoint, type SaveCheckpoint, TASK_LIMITS } from "../../contract/api/tasks.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError, unlessGone } from "../../contract/errors.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import { type Caller, idFor } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { type MachineRow, operate, reload } from "../machines/rows.ts";
import { cursorOf, mapPage, toPage } from "../pages.ts";
import { deleteSnapshot } from "../snapshots/delete.ts";
import { takeSnapshot } from "../snapshots/take.ts";
import { type Branch, branchOf, currentBranch, membersOf, moveBranch, tieToSnapshot } from "./branches.ts";
import { redacted } from "./redact.ts";
import { authorOf, findTask, presentAuthor, recordInTask, type TaskView } from "./rows.ts";

type CheckpointRow = Row<"checkpoints">;

function summarise(row: Omit<CheckpointRow, "data" | "keepsSnapshot">): Omit<Checkpoint, "data"> {
  const { id, taskId, version, parentVersion, note, snapshotId } = row;
  return { id, taskId, version, parentVersion, note, snapshotId, ...presentAuthor(row) };
}

const present = (row: CheckpointRow): Checkpoint => ({ ...summarise(row), data: fromJson(row.data) });

export function lookUpCheckpoint(db: Database, taskId: string, version: number): Promise<CheckpointRow | undefined> {
  return db
    .selectFrom("checkpoints")
    .selectAll()
    .where((where) => where.and({ taskId, version }))
    .executeTakeFirst();
}

export function branchSeenBy(db: Database, { task, machine }: TaskView): Promise<Branch & { diskLacks?: boolean }> {
  return machine ? branchOf(db, machine) : currentBranch(db, task.id);
}

function checkVersion(branch: Branch, { ifVersion }: SaveCheckpoint): void {
  if (ifVersion === undefined || ifVersion === branch.version) return;
  const found =
    branch.version === 0 ? "there is no checkpoint yet" : `the last checkpoint is version ${branch.version}`;
  throw new BerthError("conflict", `${found}, and this was to follow version ${ifVersion}`, {
    hint: `read it again with \`berth checkpoint get\`, and save with --if-version ${branch.version}`,
    field: "ifVersion",
  });
}

/** Lets go of old checkpoints and of their snapshots, but never of one that a machine or the task stands at. */
async function trim(db: Database, taskId: string, newest: number): Promise<void> {
  const wanted = [
    ...(await membersOf(db, taskId)).map(({ branchId }) => branchId),
    (await currentBranch(db, taskId)).id,
  ];
  const branches = db.selectFrom("branches").where("taskId", "=", taskId);
  const inUse = branches.select("version").where("id", "in", wanted);
  const lastTied = db
    .selectFrom("checkpoints")
    .select("version")
    .where((where) => where.and({ taskId, keepsSnapshot: 1 }))
    .orderBy("version", "desc")
    .limit(TASK_LIMITS.tiedSnapshots);
  await db
    .updateTable("checkpoints")
    .set({ keepsSnapshot: 0 })
    .where((where) => where.and({ taskId, keepsSnapshot: 1 }))
    .where("version", "not in", lastTied)
    .where("version", "not in", inUse)
    .execute();
  await db
    .deleteFrom("branches")
    .where((where) => where.and({ taskId, movedAt: 0 }))
    .where("id", "not in", wanted)
    .execute();
  for (const table of ["checkpoints", "snapshotCheckpoints", "branches"] as const) {
    await db
      .deleteFrom(table)
      .where("taskId", "=", taskId)
      .where("version", "<=", newest - TASK_LIMITS.checkpoints)
      .where("version", "not in", inUse)
      .execute();
  }
}

async function append(
  core: Core,
  caller: Caller,
  view: TaskView,
  input: SaveCheckpoint & { id: string; snapshotId?: string },
) {
  const { id, snapshotId = null, note = null } = input;
  const taskId = view.task.id;
  return core.db.transaction().execute(async (db) => {
    if (view.machine && (await reload(db, view.machine)).taskId !== taskId) {
      throw new BerthError("conflict", `machine "${view.machine.name}" was given another task just now`, {
        hint: `to save it in the old one, name that: --task ${taskId}`,
      });
    }
    const branch = await branchSeenBy(db, view);
    checkVersion(branch, input);
    const { newest } = await db
      .selectFrom("checkpoints")
      .select(({ fn }) => fn.max<number | null>("version").as("newest"))
      .where("taskId", "=", taskId)
      .executeTakeFirstOrThrow();
    const version = (newest ?? 0) + 1;
    const row = await db
      .insertInto("checkpoints")
      .values({
        id,
        ...authorOf(caller, taskId, view.machine),
        version,
        parentVersion: branch.version,
        note,
        snapshotId,
        keepsSnapshot: snapshotId ? 1 : 0,
        data: toJson(input.data),
        createdAt: Date.now(),
      })
      .returningAll()
      .executeTakeFirstOrThrow();
    await moveBranch(db, taskId, { id: branch.id, version });
    if (snapshotId) await tieToSnapshot(db, snapshotId, taskId, version);
    await trim(db, taskId, version);
    await recordInTask(core, db, caller, view, { kind: "checkpoint.saved", data: { version, note, snapshotId } });
    return row;
  });
}

/** A task that is named by its id has a disk only while one machine is on its current branch. */
async function machineToSnapshot(core: Core, caller: Caller, view: TaskView): Promise<MachineRow> {
  const { id } = await currentBranch(core.db, view.task.id);
  const [only, other] = (await membersOf(core.db, view.task.id)).filter(({ branchId }) => branchId === id);
  const machine = view.machine ?? (only && !other && (await findTask(core, caller, only.id, "operate")).machine);
  if (machine) return machine;
  throw new BerthError(
    "invalid_argument",
    `snapshot needs one machine, and the task has ${only ? "several" : "none"}`,
    {
      hint: "name the machine in place of the task: berth checkpoint save --task MACHINE --snapshot",
      field: "snapshot",
    },
  );
}

export async function saveCheckpoint(
  core: Core,
  caller: Caller,
  reference: string,
  given: SaveCheckpoint,
): Promise<Checkpoint> {
  const view = await findTask(core, caller, reference, "operate");
  const id = idFor(caller, "checkpoint");
  const [data, note] = await redacted(core, caller.projectId, [given.data, given.note] as const);
  const input = { ...given, id, data, note };

  async function withSnapshot(machine: MachineRow): Promise<CheckpointRow> {
    checkVersion(await branchOf(core.db, machine), input);
    const snapshot = await takeSnapshot(core, caller, machine, { cause: "checkpoint" });
    try {
      return await append(core, caller, { ...view, machine }, { ...input, snapshotId: snapshot.id });
    } catch (error) {
      await unlessGone(deleteSnapshot(core, caller, snapshot.id));
      throw error;
    }
  }

  const row = await core.turns.take(`checkpoint:${id}`, async () => {
    const retried = await core.db.selectFrom("checkpoints").selectAll().where("id", "=", id).executeTakeFirst();
    if (retried) return retried;
    if (!input.snapshot) return append(core, caller, view, input);
    return operate(core, await machineToSnapshot(core, caller, view), withSnapshot);
  });
  await core.store.flush();
  return present(row);
}

export async function getCheckpoint(
  core: Core,
  caller: Caller,
  reference: string,
  { version }: { version?: number | undefined },
): Promise<{ checkpoint: Checkpoint | null }> {
  const view = await findTask(core, caller, reference, "read");
  const row = await lookUpCheckpoint(core.db, view.task.id, version ?? (await branchSeenBy(core.db, view)).version);
  if (row || version === undefined) return { checkpoint: row ? present(row) : null };
  throw new BerthError("not_found", `task ${view.task.id} has no checkpoint with version ${version}`, {
    hint: "`berth checkpoint ls` lists them",
    field: "version",
  });
}

export async function listCheckpoints(
  core: Core,
  caller: Caller,
  reference: string,
  query: PageQuery,
): Promise<Page<Omit<Checkpoint, "data">>> {
  const { task } = await findTask(core, caller, reference, "read");
  const rows = await core.db
    .selectFrom("checkpoints")
    .select(["seq", "id", "taskId", "version", "parentVersion", "note", "snapshotId"])
    .select(["actor", "machineId", "machineName", "createdAt"])
    .where("taskId", "=", task.id)
    .where("seq", "<", cursorOf(query) ?? Number.MAX_SAFE_INTEGER)
    .orderBy("version", "desc")
    .limit(query.limit + 1)
    .execute();
  return mapPage(toPage(rows, query), summarise);
}
