// Which effects a machine knows of. That travels with its disk into snapshots and forks, and is lost in a restart.
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Span } from "../../store/tables/effects.ts";
import type { Row } from "../../store/tables.ts";
import type { Entry } from "./decide.ts";

type Mind = Pick<Row<"machines">, "id" | "generation" | "knowledge">;
export type Mark = Omit<Row<"effectMarks">, "effectId">;

/** Each fork or rollback in a disk's past adds one. */
const MOST_SPANS = 256;

export const bootName = ({ id, generation }: Mind): string => `${id}/${generation}`;

export function spansOf(machine: Mind, until = Number.MAX_SAFE_INTEGER): Span[] {
  const own = { boot: bootName(machine), until };
  const { generation, spans } = machine.knowledge ? fromJson(machine.knowledge) : { generation: -2, spans: [] };
  // It has not yet booted from the disk that it was given.
  if (machine.generation === generation) return spans;
  return machine.generation === generation + 1 ? [...spans, own].slice(-MOST_SPANS) : [own];
}

/** `waiting` are the attempts whose clients are still there. */
export function knowledgeOf(marks: Mark[], spans: Span[], waiting: string[]): Entry["known"] {
  const remembers = (boot: string, at: number | null) =>
    at !== null && spans.some((span) => span.boot === boot && at <= span.until);
  if (marks.some(({ boot, toldAt, attempt }) => remembers(boot, toldAt) || waiting.includes(attempt))) return "told";
  return marks.some(({ boot, askedAt }) => remembers(boot, askedAt)) ? "asked" : "no";
}

/** In the transaction that records the snapshot. An answer that came after `beganAt` may have found the machine paused. */
export async function saveKnowledge(db: Database, snapshot: Row<"snapshots">, beganAt: number): Promise<void> {
  const { id, machineId, createdAt } = snapshot;
  const machine = await db.selectFrom("machines").selectAll().where("id", "=", machineId).executeTakeFirstOrThrow();
  const oldest = await db
    .selectFrom("commands")
    .select("createdAt")
    .where("machineId", "=", machineId)
    .where("generation", "=", machine.generation)
    .where((where) => where.or([where("state", "=", "running"), where("endedAt", ">", createdAt)]))
    .orderBy("seq")
    .executeTakeFirst();
  const knowledge = toJson({ spans: spansOf(machine, beganAt), busySince: oldest?.createdAt ?? createdAt });
  await db.updateTable("snapshots").set({ knowledge }).where("id", "=", id).execute();
}

/**
 * Gives a machine's next boot what a snapshot knew. That leaves out what was done by commands that the
 * snapshot caught half-way, as they will be run again. A fork, and a snapshot that has the processes too, keep the whole.
 */
export async function restoreKnowledge(
  db: Database,
  { machineId, snapshotId, isFork }: { machineId: string; snapshotId: string; isFork: boolean },
): Promise<void> {
  const snapshot = await db
    .selectFrom("snapshots")
    .select(["knowledge", "savedState"])
    .where("id", "=", snapshotId)
    .executeTakeFirst();
  const { spans, busySince } = snapshot?.knowledge ? fromJson(snapshot.knowledge) : { spans: [], busySince: 0 };
  const kept = spans.map(({ boot, until }) => ({
    boot,
    until: isFork || snapshot?.savedState ? until : Math.min(until, busySince),
  }));
  await remember(db, machineId, () => kept);
}

/** For a stop that keeps the machine's processes: its next boot knows what this one did when it was paused. */
export function carryKnowledge(db: Database, machineId: string, pausedAt: number): Promise<void> {
  return remember(db, machineId, (machine) => spansOf(machine, pausedAt));
}

async function remember(db: Database, machineId: string, spans: (machine: Mind) => Span[]): Promise<void> {
  const machine = await db.selectFrom("machines").selectAll().where("id", "=", machineId).executeTakeFirstOrThrow();
  const knowledge = toJson({ generation: machine.generation, spans: spans(machine) });
  await db.updateTable("machines").set({ knowledge }).where("id", "=", machineId).execute();
}
