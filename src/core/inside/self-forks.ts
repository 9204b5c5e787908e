// The forks that a machine makes of itself. They, and theirs, draw on the one allowance that a person gave.
import type { Fork } from "../../contract/api/snapshots.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import { liveMachines, type MachineRow } from "../machines/rows.ts";
import { countOf } from "../tasks/rows.ts";

/** Any other field of a fork could give it something that its parent lacks, so a new one is refused until it is here. */
const FORK_FIELDS = new Set(["name", "count", "ttl", "live", "speculative"]);
const SNAPSHOTS = 500;
/** With a number after it, it must still be a name. */
const LONGEST_NAME = 58;

const refuse = (message: string, hint: string, field?: string): BerthError =>
  new BerthError("forbidden", message, { hint, ...(field && { field }) });

async function originOf(db: Database, machineId: string): Promise<{ rootId: string; makerIds: string[] }> {
  const row = await db.selectFrom("selfForks").selectAll().where("machineId", "=", machineId).executeTakeFirst();
  return { rootId: row?.rootId ?? machineId, makerIds: row ? fromJson(row.makerIds) : [] };
}

/** The most forks that its family may have. Taking the right from the first machine takes it from them all. */
export async function requireSelfFork(db: Database, machine: MachineRow): Promise<number> {
  const root = await liveMachines(db)
    .where("id", "=", (await originOf(db, machine.id)).rootId)
    .executeTakeFirst();
  for (const { name, settings } of [machine, root ?? machine]) {
    if (!fromJson(settings).selfFork)
      throw refuse(
        `machine "${name}" does not have --self-fork, so from inside it reaches only its own task`,
        `from outside: berth update ${name} --self-fork. To run something here once in the task: berth once KEY -- ARGV`,
      );
  }
  return fromJson((root ?? machine).settings).selfForkLimit;
}

/** Those that it made, and that they made, while they share its task. */
export async function forksOf(db: Database, self: MachineRow): Promise<MachineRow[]> {
  const rows = await liveMachines(db)
    .clearSelect()
    .innerJoin("selfForks", "selfForks.machineId", "machines.id")
    .selectAll("machines")
    .select("makerIds")
    .where("rootId", "=", (await originOf(db, self.id)).rootId)
    .where("taskId", "=", self.taskId)
    .orderBy("seq")
    .execute();
  return rows.filter(({ makerIds }) => fromJson(makerIds).includes(self.id));
}

/** Under its maker's name, so that it cannot take one that a program outside will look for and trust. */
export function forkName(self: MachineRow, wanted: string): string {
  return wanted.startsWith(`${self.name}-`) ? wanted : `${self.name}-${wanted}`;
}

async function checkRoom(db: Database, parent: MachineRow, count: number): Promise<void> {
  const limit = await requireSelfFork(db, parent);
  const { rootId } = await originOf(db, parent.id);
  const present = await countOf(db.selectFrom("selfForks").where("rootId", "=", rootId));
  if (present + count <= limit) return;
  throw refuse(
    `this machine's family may have ${limit} forks at a time and has ${present}, so it cannot have ${count} more`,
    "delete some with `berth rm`; from outside, `berth update MACHINE --self-fork-limit N` allows more",
    "count",
  );
}

export async function checkSnapshot(db: Database, machine: MachineRow, name?: string): Promise<void> {
  // A named one outlives its machine, so forks that come and go could fill the pool with them.
  if (name !== undefined && (await originOf(db, machine.id)).rootId !== machine.id)
    throw refuse("from inside, a fork's snapshot cannot have a name", "leave the name out", "name");
  const taken = db
    .selectFrom("snapshots")
    .where("machineId", "=", machine.id)
    .where("cause", "in", ["request", "fork", "checkpoint"]);
  if ((await countOf(taken)) >= SNAPSHOTS)
    throw refuse(
      `machine "${machine.name}" already has ${SNAPSHOTS} snapshots`,
      "delete some from outside: berth snapshots rm",
    );
}

/** The request as it may go ahead. */
export async function planSelfFork(db: Database, self: MachineRow, parent: MachineRow, input: Fork): Promise<Fork> {
  const [field] = Object.entries(input).find(([name, value]) => value && !FORK_FIELDS.has(name)) ?? [];
  if (field)
    throw refuse(`${field} cannot be given from inside a machine`, "leave it out: a fork is like its parent", field);
  const { ttl } = input;
  const outlives =
    parent.expiresAt !== null && ttl !== undefined && (ttl === null || Date.now() + ttl * 1000 > parent.expiresAt);
  const name = input.name && forkName(self, input.name);
  if (name && name.length > LONGEST_NAME) {
    throw new BerthError("invalid_argument", `the name "${name}" is longer than ${LONGEST_NAME} characters`, {
      hint: "give a shorter one, or none",
      field: "name",
    });
  }
  await checkRoom(db, parent, input.count);
  await checkSnapshot(db, parent);
  return { ...input, name, ttl: outlives ? undefined : ttl };
}

/** In the transaction that adds a fork, so that neither a race nor a crash gets past the limit. */
export async function noteSelfFork(db: Database, by: Caller, parent: MachineRow, fork: MachineRow): Promise<void> {
  if (by.machineId === undefined) return;
  await checkRoom(db, parent, 1);
  const { rootId, makerIds } = await originOf(db, parent.id);
  const makers = await liveMachines(db)
    .where("id", "in", [...makerIds, parent.id])
    .execute();
  await db
    .insertInto("selfForks")
    .values({ machineId: fork.id, rootId, makerIds: toJson(makers.map(({ id }) => id)) })
    .execute();
}
