import { StringDecoder } from "node:string_decoder";
import type { Command, CommandResult, ResultOptions, Screen } from "../../contract/api/commands.ts";
import { BerthError, unlessGone } from "../../contract/errors.ts";
import type { LogEvent } from "../../host/interface/commands.ts";
import { within } from "../../lib/waiting.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { visit } from "../machines/reach.ts";
import { lookUpMachine } from "../machines/rows.ts";
import { mayHaveMoved, untilRecorded } from "./elsewhere.ts";
import { type CommandRow, findCommand, isForeground, lookUpCommand, presentCommand } from "./rows.ts";

export type OutputEvent = LogEvent | { type: "end"; command: Command; cursor: number };

/** The row once the command has ended, or as it stands after `seconds`. */
export async function awaitEnd(
  core: Core,
  row: CommandRow,
  seconds?: number,
  signal?: AbortSignal,
): Promise<CommandRow> {
  if (row.state !== "running") return row;
  await untilRecorded(core, row.id, seconds === undefined ? undefined : seconds * 1000, signal);
  const now = await lookUpCommand(core, row.projectId, row.id);
  if (now) return now;
  throw new BerthError("not_found", `command ${row.id} could not be started`, { hint: "run it again" });
}

/** A caller who comes to wait for a foreground command would wait for ever if its machine slept on. */
async function findToAwait(core: Core, caller: Caller, id: string, waits: boolean): Promise<CommandRow> {
  const row = await findCommand(core, caller, id, "read");
  if (!waits || row.state !== "running" || !isForeground(row)) return row;
  const machine = await lookUpMachine(core.db, row.projectId, row.machineId);
  if (machine?.state === "asleep" && fromJson(machine.settings).autoResume) {
    using _woken = await unlessGone(visit(core, caller, machine));
  }
  return row;
}

export async function getCommand(
  core: Core,
  caller: Caller,
  id: string,
  options: { wait?: number; signal?: AbortSignal },
): Promise<Command> {
  return presentCommand(
    await awaitEnd(core, await findToAwait(core, caller, id, Boolean(options.wait)), options.wait ?? 0, options.signal),
  );
}

async function* events(
  core: Core,
  found: CommandRow,
  options: { cursor: number; follow: boolean; signal?: AbortSignal },
): AsyncGenerator<OutputEvent> {
  let { cursor } = options;
  let row = found;
  async function* read(follow: boolean): AsyncGenerator<OutputEvent> {
    for await (const event of core.host.commands.read(row.id, { cursor, follow, signal: options.signal })) {
      cursor = event.cursor;
      yield event;
    }
  }
  if (row.state === "running") {
    if (!options.follow) return yield* read(false);
    for (let again: boolean | undefined = true; again; ) {
      const moved = mayHaveMoved(core, row.id);
      yield* read(true);
      again = await within(moved, undefined, options.signal);
    }
    row = await awaitEnd(core, row, undefined, options.signal);
    if (row.state === "running") return;
  }
  // A host that was lost could not tell how much it had stored, and may be back by now.
  const sizeIsUnknown = row.state === "interrupted" && row.outputBytes === 0;
  if (cursor < row.outputBytes || sizeIsUnknown) yield* read(false);
  // Retention has removed the log, or its host is lost.
  if (cursor < row.outputBytes) yield { type: "cut", bytes: row.outputBytes - cursor, cursor: row.outputBytes };
  yield { type: "end", command: presentCommand(row), cursor: sizeIsUnknown ? cursor : row.outputBytes };
}

export async function readOutput(
  core: Core,
  caller: Caller,
  id: string,
  options: Parameters<typeof events>[2],
): Promise<AsyncIterable<OutputEvent>> {
  return events(core, await findCommand(core, caller, id, "read"), options);
}

/** Waits for the end, and gathers the output up to `maxOutput` or the first cut. */
export async function resultOf(
  core: Core,
  started: CommandRow,
  options: ResultOptions,
  signal?: AbortSignal,
): Promise<CommandResult> {
  const row = await awaitEnd(core, started, options.wait, signal);
  // Decoded as it is read: 32 MiB at once would hold up other requests.
  const decoders = { stdout: new StringDecoder(options.encoding), stderr: new StringDecoder(options.encoding) };
  const text = { stdout: "", stderr: "" };
  let cursor = 0;
  let truncated = false;
  for await (const event of events(core, row, { cursor, follow: false, signal })) {
    if (event.type === "end") break;
    truncated = event.type === "cut" || event.cursor > options.maxOutput;
    if (event.type === "output") {
      const data = event.data.subarray(0, options.maxOutput - cursor);
      text[event.stream] += decoders[event.stream].write(data);
      cursor += data.length;
    }
    if (truncated) break;
  }
  const [stdout, stderr] = [text.stdout + decoders.stdout.end(), text.stderr + decoders.stderr.end()];
  return { ...presentCommand(row), stdout, stderr, truncated, cursor };
}

export async function getResult(
  core: Core,
  caller: Caller,
  id: string,
  options: ResultOptions,
  signal?: AbortSignal,
): Promise<CommandResult> {
  return resultOf(core, await findToAwait(core, caller, id, options.wait !== 0), options, signal);
}

export async function getScreen(core: Core, caller: Caller, id: string): Promise<Screen> {
  const { tty } = fromJson((await findCommand(core, caller, id, "read")).request);
  if (tty) return core.host.commands.screen(id, tty);
  throw new BerthError("conflict", `command ${id} has no terminal`, { hint: `\`berth logs ${id}\` shows its output` });
}
