// Turns what the host saw inside a machine into events, each with the commands that were running.
import type { ChangedPath, Period, ProgramReport } from "../../host/interface/observer.ts";
import type { Database } from "../../store/store.ts";
import type { CommandRow } from "../commands/rows.ts";
import { timeOf } from "../pages.ts";
import { commandLine } from "./commands.ts";
import { clip } from "./content.ts";
import type { NewEvent } from "./record.ts";
import { maskFor } from "./secrets.ts";

const COMMANDS_NAMED = 50;
/** With more sets of commands than this, one event stands for all. */
const EVENTS_AT_ONCE = 10;

const spanOf = (periods: Period[]): Period => ({
  from: Math.min(...periods.map(({ from }) => from)),
  to: Math.max(...periods.map(({ to }) => to)),
});

const during = (commands: CommandRow[], { from, to }: Period): CommandRow[] =>
  commands.filter(({ createdAt, endedAt }) => createdAt <= to && (endedAt ?? Infinity) >= from);

async function commandsDuring(db: Database, machineId: string, period: Period): Promise<CommandRow[]> {
  const rows = await db
    .selectFrom("commands")
    .selectAll()
    .where("machineId", "=", machineId)
    .where((where) => where.or([where("endedAt", "is", null), where("endedAt", ">=", period.from)]))
    .execute();
  return during(rows, period).sort((a, b) => a.seq - b.seq);
}

async function contextOf(db: Database, commands: CommandRow[], period: Period): Promise<object> {
  const named = during(commands, period).slice(-COMMANDS_NAMED);
  const mask = named[0] && (await maskFor(db, named[0].projectId));
  return {
    since: timeOf(period.from),
    until: timeOf(period.to),
    commandIds: named.map(({ id }) => id),
    commands: named.map((row) => clip(mask?.apply(commandLine(row)) ?? "", 100)),
  };
}

export async function programEvents(db: Database, machineId: string, report: ProgramReport): Promise<NewEvent[]> {
  const { programs, count, missed } = report;
  const gaps = missed.map((reason) => ({ kind: "program.missed", machineId, data: { reason } }));
  if (count === 0) return gaps;
  const context = await contextOf(db, await commandsDuring(db, machineId, report), report);
  return [...gaps, { kind: "program.started", machineId, data: { count, programs, ...context } }];
}

/** Of a snapshot and its ancestors, the latest from before `time`: what a diff of a change at that time starts from. */
async function snapshotBefore(db: Database, latest: string | null, time: number): Promise<string | null> {
  for (let id = latest; id !== null; ) {
    const row = await db
      .selectFrom("snapshots")
      .select(["parentId", "createdAt"])
      .where("id", "=", id)
      .executeTakeFirst();
    if (row && row.createdAt <= time) return id;
    id = row?.parentId ?? null;
  }
  return null;
}

export async function fileEvents(
  db: Database,
  { machineId, snapshotId }: { machineId: string; snapshotId: string | null },
  changes: ChangedPath[],
): Promise<NewEvent[]> {
  if (changes.length === 0) return [];
  const commands = await commandsDuring(db, machineId, spanOf(changes));
  const apart = [
    ...Map.groupBy(changes, (change) =>
      during(commands, change)
        .map(({ seq }) => seq)
        .join(),
    ).values(),
  ];
  const groups = apart.length > EVENTS_AT_ONCE ? [changes] : apart.sort((a, b) => spanOf(a).to - spanOf(b).to);

  const events: NewEvent[] = [];
  for (const group of groups) {
    const total = (how: NonNullable<ChangedPath["change"]>): number => group.reduce((sum, each) => sum + each[how], 0);
    const data = {
      added: total("added"),
      changed: total("changed"),
      deleted: total("deleted"),
      files: group.flatMap(({ path, change }) => (change ? { path, change } : [])),
      directories: group.flatMap(({ change, from: _from, to: _to, ...counts }) => (change ? [] : counts)),
      snapshotId: await snapshotBefore(db, snapshotId, spanOf(group).from),
      ...(await contextOf(db, commands, spanOf(group))),
    };
    events.push({ kind: "file.changed", machineId, data });
  }
  return events;
}
