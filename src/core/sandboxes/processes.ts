// E2B's processes are commands, known by the id that their first process has in the machine. It is kept with the
// command's request, so every server knows it, and so does the copy in a fork that has the memory.
import type { TerminalSize } from "../../contract/api/commands.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import { type Launch, startCommand } from "../commands/start.ts";
import type { Core } from "../core.ts";
import { visit } from "../machines/reach.ts";
import { findSandbox } from "./rows.ts";

export interface SandboxProcess {
  commandId: string;
  /** 0 if the program could not be started. */
  pid: number;
  tag?: string | undefined;
  argv: string[];
  cwd: string | null;
  tty: TerminalSize | null;
}

/** Its timeout kills the first process alone, as on E2B, where programs count on a server outliving its shell. */
export async function startProcess(
  core: Core,
  caller: Caller,
  id: string,
  {
    tag,
    ...launch
  }: Pick<Launch, "cwd" | "env" | "user" | "timeout" | "tty" | "interactive"> & {
    argv: string[];
    tag?: string | undefined;
  },
): Promise<SandboxProcess> {
  const { template } = await findSandbox(core, caller, id, "operate");
  const process = { pid: 0, tag };
  const { row } = await startCommand(core, caller, id, {
    ...launch,
    env: { E2B_SANDBOX: "true", E2B_SANDBOX_ID: id, E2B_TEMPLATE_ID: template, ...launch.env },
    attach: true,
    spareChildren: true,
    onStarted({ pid = 0 }) {
      process.pid = pid;
    },
  });
  const request = fromJson(row.request);
  await core.db
    .updateTable("commands")
    .set({ request: toJson({ ...request, process }) })
    .where("id", "=", row.id)
    .execute();
  return { commandId: row.id, ...process, argv: launch.argv, cwd: request.cwd, tty: request.tty };
}

/** Those that run, oldest first. It wakes the machine, which settles what a resume has kept. */
export async function listProcesses(core: Core, caller: Caller, id: string): Promise<SandboxProcess[]> {
  using _awake = await visit(core, caller, await findSandbox(core, caller, id, "read"));
  const rows = await core.db
    .selectFrom("commands")
    .select(["id", "request"])
    .where("machineId", "=", id)
    .where("endedAt", "is", null)
    .orderBy("seq")
    .execute();
  return rows.flatMap((row) => {
    const { process, argv, cwd, tty } = fromJson(row.request);
    return process?.pid ? [{ commandId: row.id, ...process, argv: argv ?? [], cwd, tty }] : [];
  });
}
