// What changed behind an agent's back between two of its calls, in the machines that it has used.
import { hash } from "node:crypto";
import { printable } from "../../lib/printable.ts";
import { within } from "../../lib/waiting.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Knowledge } from "../../store/tables/readers.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { bootOf, liveMachines, type MachineRow } from "../machines/rows.ts";
import { recordDecisions } from "../network/decisions.ts";
import { commandLine } from "../timeline/commands.ts";
import { latestSeq } from "../timeline/read.ts";

const [MACHINES, COMMANDS, EVENTS, LINES] = [20, 200, 200, 12];
const PORTS_DEADLINE_MS = 1000;
const KEPT_DAYS = 7;

/** These are news whoever caused them. */
const OUTCOMES = [
  "network.denied",
  "effect.held",
  "effect.approved",
  "effect.rejected",
  "effect.unknown",
  "desktop.takenOver",
  "desktop.handedBack",
  "machine.failed",
  "machine.exited",
  "packages.failed",
];
/** These are news unless the agent's own call caused them. */
const CHANGES = ["machine.deleted", "machine.archived", "machine.rolledBack", "machine.rebuilt", "network.changed"];

/** What one call had to do with. */
export interface Involvement {
  machines: Set<string>;
  running: Set<string>;
  ended: Set<string>;
}

export interface Reader {
  involved: Involvement;
  /** Call it once, when the agent's call is done. Each piece of news is given once. */
  news(): Promise<string[]>;
}

/** It wakes nothing, and a machine that is slow to answer is asked again next time. */
async function openPorts(core: Core, machine: MachineRow): Promise<number[] | undefined> {
  if (machine.state !== "running") return undefined;
  const asked = core.host.machines.guest(bootOf(machine)).then((guest) => guest.ports());
  const ports = await within(
    asked.catch((err: unknown) => core.log.debug({ err }, "cannot list ports")),
    PORTS_DEADLINE_MS,
  );
  return ports ? [...new Set(ports.map(({ port }) => port))].slice(0, 100) : undefined;
}

async function portNews(core: Core, projectId: string, known: Map<string, number[]>): Promise<string[]> {
  const machines = await liveMachines(core.db)
    .where("projectId", "=", projectId)
    .where("id", "in", [...known.keys()])
    .execute();
  const lines = machines.map(async (machine) => {
    const [before = [], now = before] = [known.get(machine.id), await openPorts(core, machine)];
    known.set(machine.id, now);
    return [
      ...now.filter((port) => !before.includes(port)).map((port) => `${machine.name}: port ${port} opened`),
      ...before.filter((port) => !now.includes(port)).map((port) => `${machine.name}: port ${port} closed`),
    ];
  });
  return (await Promise.all(lines)).flat();
}

async function eventNews(
  core: Core,
  caller: Caller,
  span: { after: number; callBegan: number; through: number },
  { machines, commands }: { machines: string[]; commands: Set<string> },
): Promise<string[]> {
  const events = await core.db
    .selectFrom("events")
    .select(["seq", "kind", "actor", "machineName", "summary"])
    .where("projectId", "=", caller.projectId)
    .where("machineId", "in", machines)
    .where("seq", ">", span.after)
    .where("seq", "<=", span.through)
    .where("kind", "in", [...OUTCOMES, ...CHANGES])
    .orderBy("seq", "desc")
    .limit(EVENTS)
    .execute();
  const isOwn = ({ kind, actor, seq }: (typeof events)[number]): boolean =>
    CHANGES.includes(kind) && actor === caller.actor && seq > span.callBegan;
  const lines = events.filter((event) => !isOwn(event)).map(({ machineName, summary }) => `${machineName}: ${summary}`);

  const rows =
    commands.size === 0
      ? []
      : await core.db
          .selectFrom("commands")
          .selectAll()
          .where("projectId", "=", caller.projectId)
          .where("id", "in", [...commands])
          .execute();
  commands.clear();
  for (const row of rows) if (row.state === "running") commands.add(row.id);
  const ends = rows
    .filter((row) => row.state !== "running")
    .map((row) => {
      const how = row.exitCode === null ? "was interrupted" : `ended with exit ${row.exitCode}`;
      return `command ${row.id} ${how}${row.reason ? ` (${row.reason})` : ""}: ${printable(commandLine(row)).slice(0, 80)}`;
    });
  return [...ends, ...new Set(lines.reverse())];
}

/** Call it as an agent's call begins. `session` tells apart agents that share a key. */
export async function beginReading(core: Core, caller: Caller, session: string): Promise<Reader> {
  requireScope(caller, "read");
  const { projectId } = caller;
  const id = hash("sha256", JSON.stringify([projectId, caller.keyId ?? caller.actor, session]));
  const callBegan = await latestSeq(core.db, projectId);
  const involved: Involvement = { machines: new Set(), running: new Set(), ended: new Set() };

  async function news(): Promise<string[]> {
    const row = await core.db.selectFrom("readers").select("knows").where("id", "=", id).executeTakeFirst();
    const before: Knowledge = row ? fromJson(row.knows) : { seq: callBegan, machines: [], commands: [] };
    const known = new Map(before.machines);
    for (const machineId of involved.machines) {
      const ports = known.get(machineId) ?? [];
      known.delete(machineId);
      known.set(machineId, ports);
    }
    if (known.size === 0) return [];
    const commands = new Set([...before.commands, ...involved.running]).difference(involved.ended);

    await recordDecisions(core);
    const through = await latestSeq(core.db, projectId);
    const lines = [
      ...(await eventNews(
        core,
        caller,
        { after: before.seq, callBegan, through },
        { machines: [...known.keys()], commands },
      )),
      ...(await portNews(core, projectId, known)),
    ];
    const knows = toJson({
      seq: through,
      machines: [...known].slice(-MACHINES),
      commands: [...commands].slice(-COMMANDS),
    });
    const saved = { knows, usedAt: Date.now() };
    await core.db
      .insertInto("readers")
      .values({ id, projectId, ...saved })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(saved))
      .execute();
    return lines.length > LINES
      ? [...lines.slice(0, LINES - 1), `and ${lines.length - LINES + 1} more, on the timeline`]
      : lines;
  }

  return { involved, news: () => core.turns.take(`news:${id}`, news) };
}

export async function forgetIdleReaders(core: Core): Promise<void> {
  await core.db
    .deleteFrom("readers")
    .where("usedAt", "<", Date.now() - KEPT_DAYS * 86_400_000)
    .execute();
}
