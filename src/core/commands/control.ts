// Input, terminal size and signals for a command that is running.

import type { Command, TerminalSize } from "../../contract/api/commands.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import type { BootRef } from "../../host/interface/machines.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { keepsCommand } from "../live/kept-commands.ts";
import { visit } from "../machines/reach.ts";
import { lookUpMachine } from "../machines/rows.ts";
import { record } from "../timeline/record.ts";
import { isRunning } from "./elsewhere.ts";
import { awaitEnd } from "./output.ts";
import { type CommandRow, findCommand, lookUpCommand, presentCommand } from "./rows.ts";

/** Wakes the command's machine for `work`. Undefined if the command is over, which can happen at any moment. */
async function inItsBoot<T>(
  core: Core,
  caller: Caller,
  row: CommandRow,
  work: (boot: BootRef) => Promise<T>,
): Promise<T | undefined> {
  const machine = await lookUpMachine(core.db, row.projectId, row.machineId);
  if (!machine) return undefined;
  try {
    if (machine.state !== "running" && machine.state !== "asleep" && !keepsCommand(machine, row.id)) {
      // A rebuild's install runs in a boot that the row does not name, and under the machine's turn.
      const trial = row.generation === machine.generation ? undefined : await core.host.machines.status(machine.id);
      return trial?.generation === row.generation ? await work(trial) : undefined;
    }
    using here = await visit(core, caller, machine);
    // It may have been carried into a later boot.
    const now = here.boot.generation === row.generation ? row : await lookUpCommand(core, row.projectId, row.id);
    return here.boot.generation === now?.generation ? await work(here.boot) : undefined;
  } catch (error) {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  }
}

export async function writeInput(
  core: Core,
  caller: Caller,
  id: string,
  input: {
    content: ByteStream;
    close: boolean;
    writer?: string | undefined;
    offset?: number | undefined;
    signal?: AbortSignal;
  },
): Promise<{ open: boolean }> {
  const row = await findCommand(core, caller, id, "operate");
  if (!fromJson(row.request).interactive) {
    throw new BerthError("conflict", `command ${id} was started with no input`, {
      hint: "start it with `interactive` (exec -i)",
    });
  }
  let { offset } = input;
  async function send(data: Uint8Array, close: boolean): Promise<boolean> {
    const from = offset === undefined ? undefined : { writer: input.writer ?? "", offset };
    if (offset !== undefined) offset += data.length;
    if (!(await isRunning(core, id))) return false;
    const taken = await inItsBoot(core, caller, row, (boot) =>
      core.host.commands.input(boot, id, { data, close, from }, input.signal),
    );
    return taken?.open ?? false;
  }

  // Piece by piece, so that a stream on which nothing arrives does not keep the machine awake.
  let open = row.state === "running";
  for await (const data of input.content) if (open) open = await send(data, false);
  return { open: open && input.close ? await send(new Uint8Array(), true) : open };
}

export async function resizeTerminal(core: Core, caller: Caller, id: string, size: TerminalSize): Promise<void> {
  const row = await findCommand(core, caller, id, "operate");
  const request = fromJson(row.request);
  if (!request.tty)
    throw new BerthError("conflict", `command ${id} has no terminal`, { hint: "start it with `tty` (exec -t)" });
  if (row.state !== "running") return;
  await inItsBoot(core, caller, row, (boot) => core.host.commands.resize(boot, id, size));
  await core.db
    .updateTable("commands")
    .set({ request: toJson({ ...request, tty: size }) })
    .where("id", "=", id)
    .execute();
}

export async function signalCommand(core: Core, caller: Caller, id: string, signal: number): Promise<void> {
  const row = await findCommand(core, caller, id, "operate");
  if (row.state !== "running") return;
  await record(core.db, caller, {
    kind: "command.signalled",
    machineId: row.machineId,
    data: { commandId: id, signal },
  });
  await inItsBoot(core, caller, row, (boot) => core.host.commands.signal(boot, id, signal));
}

export async function killCommand(core: Core, caller: Caller, id: string): Promise<Command> {
  const row = await findCommand(core, caller, id, "operate");
  await record(core.db, caller, { kind: "command.killed", machineId: row.machineId, data: { commandId: id } });
  await inItsBoot(core, caller, row, (boot) => core.host.commands.kill(boot, id));
  // Its last output may be waiting for a slow reader, which is no reason to keep this caller.
  return presentCommand(await awaitEnd(core, row, 5));
}
