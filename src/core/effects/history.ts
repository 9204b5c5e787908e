// Reads the part of a task's ledger that bears on one write.
import { Hold } from "../../contract/api/effects.ts";
import type { Write } from "../../contract/network/ledger.ts";
import type { Database } from "../../store/store.ts";
import type { MachineRow } from "../machines/rows.ts";
import type { Entry } from "./decide.ts";
import { knowledgeOf, spansOf } from "./knowledge.ts";
import { type EffectRow, pendingOf } from "./rows.ts";

/** Of writes that are alike, and of those near them. docs/effects.md states it. */
const MOST_COMPARED = 1000;

async function relatedRows(db: Database, machine: MachineRow, write: Write): Promise<EffectRow[]> {
  const { print, key, origin, path, kind, mode } = write;
  let newest = db.selectFrom("effects").selectAll().orderBy("seq", "desc").limit(MOST_COMPARED);
  if (mode === "pass") newest = newest.where("machineId", "=", machine.id).where("hold", "in", Hold.options);
  newest = newest.where("taskId", "=", machine.taskId);
  const twins = await (key === null ? newest.where("print", "=", print) : newest.where("key", "=", key)).execute();
  // What is held for a machine stays so when it is given another task.
  const own = await pendingOf(db, machine.id).where("origin", "=", origin).execute();
  if (key !== null || twins.length === 0) return [...own, ...twins];

  const atOrigin = newest.where("origin", "=", origin);
  const here = atOrigin.where("path", "=", path);
  const segments = path.split("/").slice(0, 12);
  const above = segments.flatMap((_, i) => ["", "/"].map((end) => segments.slice(0, i).join("/") + end));
  const stem = path.replace(/\/?$/, "/");
  const around = [
    // One query for each, or the database would rather read the whole task in order than sort.
    ...Array.from(new Set(above), (each) => atOrigin.where("path", "=", each)),
    // "0" follows "/".
    atOrigin.where("path", ">=", stem).where("path", "<", `${stem.slice(0, -1)}0`),
  ];
  const others = kind === "set" ? [here, ...around] : [here];
  return [...own, ...twins, ...(await Promise.all(others.map((query) => query.execute()))).flat()];
}

/** Oldest first. */
export async function historyOf(
  db: Database,
  machine: MachineRow,
  write: Write,
  waiting: string[] = [],
): Promise<Entry[]> {
  const rows = new Map((await relatedRows(db, machine, write)).map((row) => [row.id, row]));
  if (rows.size === 0) return [];
  const spans = spansOf(machine);
  const marks = await db
    .selectFrom("effectMarks")
    .selectAll()
    .where("effectId", "in", [...rows.keys()])
    .execute();
  const marksOf = Map.groupBy(marks, ({ effectId }) => effectId);
  return Array.from(rows.values(), (row) => ({
    ...row,
    inFlight: row.inFlight === 1,
    pending: row.heldBytes !== null,
    known: knowledgeOf(marksOf.get(row.id) ?? [], spans, waiting),
  })).sort((a, b) => a.seq - b.seq);
}
