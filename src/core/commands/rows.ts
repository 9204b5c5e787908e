import type { Scope } from "../../contract/api/access.ts";
import type { Command, CommandQuery } from "../../contract/api/commands.ts";
import type { Page } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import { prepared } from "../../store/prepared.ts";
import type { Row } from "../../store/tables.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine } from "../machines/rows.ts";
import { cursorOf, mapPage, timeOf, toPage } from "../pages.ts";

export type CommandRow = Row<"commands">;

const byId = prepared((db, { projectId, id }: { projectId: string; id: string }) =>
  db.selectFrom("commands").selectAll().where("id", "=", id).where("projectId", "=", projectId),
);

export async function lookUpCommand(core: Core, projectId: string, id: string): Promise<CommandRow | undefined> {
  return (await byId(core.db, { projectId, id }))[0];
}

export async function findCommand(core: Core, caller: Caller, id: string, scope: Scope): Promise<CommandRow> {
  requireScope(caller, scope);
  const row = await lookUpCommand(core, caller.projectId, id);
  if (row) return row;
  throw new BerthError("not_found", `there is no command ${JSON.stringify(id)}`, {
    hint: "`berth ps MACHINE` lists a machine's commands",
  });
}

/** Whether it keeps its machine awake by running. A terminal counts by what is typed in it, and by the work that it does. */
export function isForeground(row: CommandRow): boolean {
  const { background, tty } = fromJson(row.request);
  return !background && !tty;
}

export function presentCommand(row: CommandRow): Command {
  const { id, machineId, key, state, exitCode, signal, reason } = row;
  const { attach, background, process, ...request } = fromJson(row.request);
  return {
    id,
    machineId,
    ...request,
    key,
    once: request.once ?? null,
    state,
    exitCode,
    signal,
    timedOut: row.timedOut === 1,
    reason,
    failedBefore: row.failedBefore && fromJson(row.failedBefore),
    startedAt: timeOf(row.createdAt),
    endedAt: timeOf(row.endedAt),
  };
}

export async function listCommands(
  core: Core,
  caller: Caller,
  reference: string,
  query: CommandQuery,
): Promise<Page<Command>> {
  const machine = await findMachine(core, caller, reference, "read");
  const rows = await core.db
    .selectFrom("commands")
    .selectAll()
    .where((where) => where.and({ machineId: machine.id, ...(query.state && { state: query.state }) }))
    // It says the same, but has an index, which spares reading all that the machine ever ran.
    .$if(query.state === "running", (running) => running.where("endedAt", "is", null))
    .where("seq", "<", cursorOf(query) ?? Number.MAX_SAFE_INTEGER)
    .orderBy("seq", "desc")
    .limit(query.limit + 1)
    .execute();
  return mapPage(toPage(rows, query), presentCommand);
}
