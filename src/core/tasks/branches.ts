// Which checkpoint is "the last". Each machine is on a branch, and a branch stands at one checkpoint.
//
// A fork starts a branch of its own. A machine that continues a task joins the task's current branch, and shares it with
// whoever is there. The functions that take a machine run in the transaction that changes that machine.
import { randomUUID } from "node:crypto";
import type { Database } from "../../store/store.ts";
import { liveMachines, type MachineRow } from "../machines/rows.ts";

export interface Branch {
  id: string;
  /** Of its last checkpoint, or 0. */
  version: number;
}

type Member = Pick<MachineRow, "id" | "taskId">;

async function branchNamed(db: Database, id: string): Promise<Branch> {
  const row = await db.selectFrom("branches").select("version").where("id", "=", id).executeTakeFirst();
  return { id, version: row?.version ?? 0 };
}

/** `diskLacks` says that the machine's disk does not hold the work that its last checkpoint tells of. */
export async function branchOf(db: Database, machine: Member): Promise<Branch & { diskLacks: boolean }> {
  const row = await db.selectFrom("machineBranches").selectAll().where("machineId", "=", machine.id).executeTakeFirst();
  const branch = await branchNamed(db, row?.branchId ?? machine.taskId);
  return { ...branch, diskLacks: branch.version > 0 && row?.diskLacks === branch.version };
}

/** The task's machines, each with the branch that it is on. */
export async function membersOf(
  db: Database,
  taskId: string,
): Promise<{ id: string; name: string; branchId: string }[]> {
  const rows = await liveMachines(db)
    .clearSelect()
    .leftJoin("machineBranches", "machineBranches.machineId", "machines.id")
    .select(["machines.id", "name", "branchId"])
    .where("taskId", "=", taskId)
    .orderBy("machines.seq")
    .execute();
  return rows.map((row) => ({ ...row, branchId: row.branchId ?? taskId }));
}

async function mainBranchId(db: Database, taskId: string): Promise<string> {
  const task = await db.selectFrom("tasks").select("mainBranchId").where("id", "=", taskId).executeTakeFirst();
  return task?.mainBranchId ?? taskId;
}

/** The main branch, while it has a machine and a checkpoint. Otherwise the one that moved last. */
export async function currentBranch(db: Database, taskId: string, without?: string): Promise<Branch> {
  const main = await branchNamed(db, await mainBranchId(db, taskId));
  const members = await membersOf(db, taskId);
  if (main.version > 0 && members.some(({ id, branchId }) => id !== without && branchId === main.id)) return main;
  const latest = await db
    .selectFrom("branches")
    .select(["id", "version"])
    .where("taskId", "=", taskId)
    .where("movedAt", ">", 0)
    .orderBy("movedAt", "desc")
    .orderBy("version", "desc")
    .executeTakeFirst();
  return latest ?? main;
}

export async function moveBranch(db: Database, taskId: string, { id, version }: Branch, movedAt = Date.now()) {
  await db
    .insertInto("branches")
    .values({ id, taskId, version, movedAt })
    .onConflict((conflict) => conflict.column("id").doUpdateSet({ version, movedAt }))
    .execute();
}

async function place(db: Database, machineId: string, branchId: string, diskLacks: number): Promise<void> {
  await db
    .insertInto("machineBranches")
    .values({ machineId, branchId, diskLacks })
    .onConflict((conflict) => conflict.column("machineId").doUpdateSet({ branchId, diskLacks }))
    .execute();
}

/** Makes this machine's branch the one that the task goes on from, as when a fork is kept. */
export async function makeBranchMain(db: Database, machine: Member): Promise<void> {
  const branch = await branchOf(db, machine);
  await moveBranch(db, machine.taskId, branch);
  await db.updateTable("tasks").set({ mainBranchId: branch.id }).where("id", "=", machine.taskId).execute();
}

export async function branchAtFork(db: Database, parent: Member, fork: Member): Promise<void> {
  if (fork.taskId !== parent.taskId) return;
  const { version, diskLacks } = await branchOf(db, parent);
  if (version > 0) await moveBranch(db, fork.taskId, { id: fork.id, version }, 0);
  await place(db, fork.id, fork.id, diskLacks ? version : 0);
}

export async function tieToSnapshot(db: Database, snapshotId: string, taskId: string, version: number): Promise<void> {
  await db.insertInto("snapshotCheckpoints").values({ snapshotId, taskId, version }).execute();
}

/** Puts a machine on `branch` with the disk of this snapshot, or a blank one. Says whether that moved its checkpoint. */
async function arrive(db: Database, machine: Member, branch: Branch, snapshotId: string | null): Promise<boolean> {
  const { taskId } = machine;
  const tied = await db
    .selectFrom("snapshotCheckpoints")
    .select("version")
    .where("snapshotId", "=", snapshotId)
    .where("taskId", "=", taskId)
    .executeTakeFirst();
  if (!tied) {
    const takenSince = await db
      .selectFrom("snapshots")
      .innerJoin("checkpoints", (join) => join.onRef("checkpoints.createdAt", "<=", "snapshots.createdAt"))
      .select("snapshots.id")
      .where("snapshots.id", "=", snapshotId)
      .where("checkpoints.taskId", "=", taskId)
      .where("version", "=", branch.version)
      .where((where) =>
        where("snapshots.machineId", "=", machine.id).or(
          "snapshots.machineId",
          "=",
          where.ref("checkpoints.machineId"),
        ),
      )
      .executeTakeFirst();
    await place(db, machine.id, branch.id, takenSince ? 0 : branch.version);
    return false;
  }
  const moves = tied.version !== branch.version;
  // The others on a branch keep their checkpoint, so this machine leaves them.
  const leaves =
    moves && (await membersOf(db, taskId)).some(({ id, branchId }) => id !== machine.id && branchId === branch.id);
  const id = leaves ? randomUUID() : branch.id;
  if (moves) await moveBranch(db, taskId, { id, version: tied.version });
  await place(db, machine.id, id, 0);
  return moves;
}

/** For a new machine that continues a task. */
export async function joinBranch(db: Database, machine: MachineRow): Promise<void> {
  const branch = await currentBranch(db, machine.taskId, machine.id);
  const main = await mainBranchId(db, machine.taskId);
  await arrive(db, machine, branch, machine.snapshotId);
  const members = await membersOf(db, machine.taskId);
  if (!members.some(({ branchId }) => branchId === main)) await makeBranchMain(db, machine);
}

/** A rollback leaves the last checkpoint as it is, unless one is tied to `targetId`. Then `undoId` brings this one back. */
export async function rewindBranch(db: Database, machine: Member, targetId: string, undoId?: string): Promise<void> {
  const before = await branchOf(db, machine);
  const moved = await arrive(db, machine, before, targetId);
  if (moved && undoId) await tieToSnapshot(db, undoId, machine.taskId, before.version);
}
