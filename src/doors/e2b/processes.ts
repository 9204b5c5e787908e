// process.Process: commands and terminals.
import { z } from "zod";
import { type Command, StartCommand, TerminalSize } from "../../contract/api/commands.ts";
import { GuestPath, text, Variables } from "../../contract/api/values.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { killCommand, resizeTerminal, signalCommand, writeInput } from "../../core/commands/control.ts";
import { readOutput } from "../../core/commands/output.ts";
import { listProcesses, type SandboxProcess, startProcess } from "../../core/sandboxes/processes.ts";
import { type Call, deadlinePassed, type Method, streaming, unary } from "./connect.ts";
import { parse } from "./exchange.ts";
import { notInSandbox } from "./failures.ts";

const KEEP_ALIVE = { event: { keepalive: {} } };
const SIGTERM = 15;

const Pty = z.object({ size: z.object(TerminalSize.shape) });
const Start = z.object({
  process: z.object({
    cmd: text(4095).min(1),
    args: z.array(StartCommand.shape.argv.unwrap().element).max(8191).default([]),
    envs: Variables.optional(),
    cwd: GuestPath.or(z.literal("")).optional(),
  }),
  pty: Pty.optional(),
  tag: text(256).optional(),
  // The first clients had no such field, and could always write.
  stdin: z.boolean().default(true),
});
const Selection = z.object({ process: z.object({ pid: z.int().optional(), tag: z.string().optional() }) });
const Bytes = z.union([z.base64(), z.base64url()], "must be base64").optional();
const Input = z.object({ input: z.object({ stdin: Bytes, pty: Bytes }) });
const InputEvent = z.object({ start: Selection.optional(), data: Input.optional() });
const Signal = z.literal(["SIGNAL_SIGKILL", "SIGNAL_SIGTERM", 9, SIGTERM]);

async function select({ core, caller, id }: Call, { process }: z.output<typeof Selection>): Promise<SandboxProcess> {
  const { pid, tag } = process;
  const all = await listProcesses(core, caller, id);
  const found = all.findLast((each) => (tag === undefined ? each.pid === pid : each.tag === tag));
  if (found) return found;
  const named = tag === undefined ? `pid ${pid}` : `tag ${JSON.stringify(tag.slice(0, 256))}`;
  throw notInSandbox(`no process with ${named} is running`, "commands.list() gives those that are");
}

function endOf({ state, exitCode, signal, timedOut, reason }: Command): object {
  if (timedOut) throw deadlinePassed();
  if (state !== "exited") {
    throw new BerthError("unavailable", `the process was interrupted: ${reason}`, { hint: "it is not run again" });
  }
  const how = { SIGKILL: "killed", SIGTERM: "terminated" }[signal ?? ""] ?? signal;
  const status = how ? `signal: ${how}` : `exit status ${exitCode}`;
  const error = exitCode === 0 ? undefined : [status, reason ?? []].flat().join(": ");
  return { exitCode: signal ? -1 : exitCode, exited: !signal, status, error };
}

async function* follow(call: Call, { commandId, pid, tty }: SandboxProcess, cursor: number): AsyncGenerator<object> {
  const { core, caller, signal } = call;
  yield { event: { start: { pid } } };
  for await (const event of await readOutput(core, caller, commandId, { cursor, follow: true, signal })) {
    if (event.type === "output") {
      yield { event: { data: { [tty ? "pty" : event.stream]: Buffer.from(event.data).toString("base64") } } };
    } else if (event.type === "end") {
      yield { event: { end: endOf(event.command) } };
    } else {
      throw new BerthError("conflict", `${event.bytes} bytes of output were dropped before they were read`, {
        hint: "send large output to a file",
      });
    }
  }
}

/** A client that connects is sent only what comes from then on. */
async function outputSoFar({ core, caller, signal }: Call, { commandId }: SandboxProcess): Promise<number> {
  let cursor = 0;
  for await (const event of await readOutput(core, caller, commandId, { cursor, follow: false, signal }))
    cursor = event.cursor;
  return cursor;
}

async function send(call: Call, to: SandboxProcess, { input }: z.output<typeof Input>, close = false): Promise<void> {
  async function* content(): AsyncGenerator<Uint8Array> {
    const data = input.stdin ?? input.pty;
    if (data) yield Buffer.from(data, "base64");
  }
  const { core, caller, signal } = call;
  const { open } = await writeInput(core, caller, to.commandId, { content: content(), close, signal }).catch(
    (error: unknown) => {
      if (!hasCode(error, "conflict")) throw error;
      throw new BerthError("conflict", `process ${to.pid} has no stdin`, { hint: "start it with stdin: true" });
    },
  );
  if (open || close) return;
  // One that has ended meanwhile may well have ended because of this input.
  if ((await listProcesses(core, caller, call.id)).some(({ commandId }) => commandId === to.commandId) && !to.tty)
    throw new BerthError("conflict", `the stdin of process ${to.pid} is closed`, { hint: "start another" });
}

export const processMethods: Record<string, Method> = {
  Start: streaming(Start, KEEP_ALIVE, async function* start(call, { process, pty, tag, stdin }) {
    const started = await startProcess(call.core, call.caller, call.id, {
      argv: [process.cmd, ...process.args],
      env: process.envs,
      cwd: process.cwd?.replace(/^~(\/|$)/, "./") || undefined,
      user: call.user,
      timeout: call.timeoutMs && call.timeoutMs / 1000,
      tty: pty?.size,
      interactive: stdin,
      tag,
    });
    yield* follow(call, started, 0);
  }),

  Connect: streaming(Selection, KEEP_ALIVE, async function* connect(call, selection) {
    const process = await select(call, selection);
    yield* follow(call, process, await outputSoFar(call, process));
  }),

  List: unary(z.object({}), async ({ core, caller, id }) => ({
    processes: (await listProcesses(core, caller, id)).map(({ pid, tag, argv: [cmd, ...args], cwd }) => ({
      pid,
      tag,
      config: { cmd, args, cwd: cwd ?? undefined },
    })),
  })),

  SendInput: unary(Selection.extend(Input.shape), async (call, message) => {
    await send(call, await select(call, message), message);
    return {};
  }),

  StreamInput: {
    async *stream(call, messages) {
      let process: SandboxProcess | undefined;
      for await (const message of messages) {
        call.signal.throwIfAborted();
        const { start, data } = parse(InputEvent, message);
        if (start) process = await select(call, start);
        if (!process)
          throw new BerthError("invalid_argument", "the input names no process", { hint: "send start first" });
        if (data) await send(call, process, data);
      }
      yield {};
    },
  },

  CloseStdin: unary(Selection, async (call, selection) => {
    await send(call, await select(call, selection), { input: {} }, true);
    return {};
  }),

  Update: unary(Selection.extend({ pty: Pty.optional() }), async (call, message) => {
    const { commandId } = await select(call, message);
    if (message.pty) await resizeTerminal(call.core, call.caller, commandId, message.pty.size);
    return {};
  }),

  SendSignal: unary(Selection.extend({ signal: Signal }), async (call, message) => {
    const { commandId } = await select(call, message);
    const polite = message.signal === "SIGNAL_SIGTERM" || message.signal === SIGTERM;
    await (polite
      ? signalCommand(call.core, call.caller, commandId, SIGTERM)
      : killCommand(call.core, call.caller, commandId));
    return {};
  }),
};
