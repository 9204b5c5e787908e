// The latest denials of each machine, for `net show`.
import type { Denial } from "../../contract/api/network.ts";
import type { Decision } from "../../contract/network/control.ts";
import type { Database } from "../../store/store.ts";
import { timeOf } from "../pages.ts";

const KEPT = 50;

export async function denialsOf(db: Database, machineId: string): Promise<Denial[]> {
  const rows = await db
    .selectFrom("denials")
    .select(["at", "count", "protocol", "target", "reason", "hint"])
    .where("machineId", "=", machineId)
    .orderBy("seq", "desc")
    .execute();
  return rows.map((row) => ({ ...row, at: timeOf(row.at) }));
}

/** Both lists are newest first. Equal denials merge, and a connection stands for the look-up that led to it. */
export function mergeDenials(fresh: Denial[], earlier: Denial[]): Denial[] {
  const all = [...fresh, ...earlier];
  const dialled = new Set(all.map(({ target }) => /^(?:\S+ )?([^:]+):/.exec(target)?.[1]));
  const merged = new Map<string, Denial>();
  for (const denial of all) {
    if (denial.protocol === "dns" && dialled.has(denial.target)) continue;
    const key = [denial.protocol, denial.target, denial.reason].join("\n");
    const later = merged.get(key);
    merged.set(key, later ? { ...later, count: later.count + denial.count } : denial);
  }
  return [...merged.values()].slice(0, KEPT);
}

/** `db` is a transaction, and `decisions` are in the order that they were reported. */
export async function noteDenials(db: Database, machineId: string, decisions: Decision[]): Promise<void> {
  const fresh = decisions
    .filter(({ kind }) => kind === "denied")
    .map(({ at, count, protocol, target, reason = "", hint = "" }) => ({ at, count, protocol, target, reason, hint }))
    .sort((a, b) => Date.parse(a.at) - Date.parse(b.at))
    .reverse();
  if (fresh.length === 0) return;
  const rows = mergeDenials(fresh, await denialsOf(db, machineId)).reverse();
  await db.deleteFrom("denials").where("machineId", "=", machineId).execute();
  await db
    .insertInto("denials")
    .values(rows.map((denial) => ({ ...denial, machineId, at: Date.parse(denial.at) })))
    .execute();
}
