// One call to the desktop's program in a machine. Whatever it answers is bounded and checked.
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { socketPath } from "../../contract/guest/desktop.ts";
import type { DesktopCall } from "../../contract/guest/desktop-calls.ts";
import { MiB } from "../../contract/units.ts";
import type { Guest } from "../../host/interface/machines.ts";
import { delimited } from "../../lib/delimited.ts";
import { printable } from "../../lib/printable.ts";
import { within } from "../../lib/waiting.ts";
import type { Core } from "../core.ts";
import { bootOf, type MachineRow } from "../machines/rows.ts";
import { definitionsOf } from "../services/definitions.ts";

export const SERVICE = "berth-desktop";
const SEE_THE_LOG = `see \`berth service logs MACHINE ${SERVICE}\``;
const COURTESY_MS = 3000;
const [ANSWER_BYTES, PICTURE_BYTES] = [4 * MiB, 48 * MiB];

const Prose = z.string().transform((text) => printable(text.slice(0, 1000)));
/** A guest cannot claim that a person has control, or that a key is wrong. */
const Code = z
  .enum([
    "invalid_argument",
    "not_found",
    "file_not_found",
    "conflict",
    "too_large",
    "unsupported",
    "deadline_exceeded",
  ])
  .or(z.unknown().transform(() => "guest_error" as const));
const Failure = z.object({ error: z.object({ code: Code, message: Prose, hint: Prose }) });

export function misbehaved(what: string, cause?: unknown): BerthError {
  return new BerthError("guest_error", `the machine's desktop ${what}`, { hint: SEE_THE_LOG, cause });
}

function parse(line: string): unknown {
  // One string is quick to parse at any size. Anything else that large would hold up the server.
  const isOneString = line.startsWith('{"result":"') && line.indexOf('"', 11) === line.length - 2;
  if (line.length > ANSWER_BYTES && !isOneString) throw new RangeError("it is too large");
  return JSON.parse(line);
}

export interface Asking<Answer> {
  answer: z.ZodType<Answer>;
  timeoutMs: number;
  /** Also cancels it in the machine. */
  signal?: AbortSignal;
}

export async function callDesktop<Answer>(guest: Guest, call: DesktopCall, asking: Asking<Answer>): Promise<Answer> {
  const { answer, timeoutMs, signal = new AbortController().signal } = asking;
  const socket = await guest.dial({ path: socketPath("calls") });
  // A failure shows in the read.
  socket.on("error", () => undefined);
  async function read(): Promise<unknown> {
    const lines = delimited(10, call.call === "screenshot" ? PICTURE_BYTES : ANSWER_BYTES);
    for await (const piece of socket) for (const line of lines(piece as Buffer)) return parse(String(line));
    throw new Error("the connection closed");
  }
  let reply: unknown;
  try {
    signal.throwIfAborted();
    socket.write(`${JSON.stringify(call)}\n`);
    const answered = read().catch((cause: unknown) =>
      Promise.reject(misbehaved("gave no answer that is valid", cause)),
    );
    reply = await within(answered, timeoutMs, signal);
    if (reply === undefined) await within(new Promise((sent) => socket.write("\n", sent)), COURTESY_MS);
  } finally {
    socket.destroy();
  }
  signal.throwIfAborted();
  if (reply === undefined)
    throw new BerthError("deadline_exceeded", "the machine's desktop did not answer in time", { hint: SEE_THE_LOG });
  const failure = Failure.safeParse(reply).data?.error;
  if (failure) throw new BerthError(failure.code, failure.message, { hint: failure.hint });
  const parsed = z.object({ result: answer }).safeParse(reply);
  if (!parsed.success) throw misbehaved("gave no answer that is valid", parsed.error);
  return parsed.data.result as Answer;
}

/** Tells a desktop that is running, if there is one. It wakes nothing, and a guest can neither fail it nor hold it up for long. */
export async function tellDesktop(core: Core, machine: MachineRow, call: DesktopCall): Promise<void> {
  if (machine.state === "asleep" || !(await definitionsOf(core.db, machine.id)).has(SERVICE)) return;
  const told = core.host.machines
    .guest(bootOf(machine))
    .then((guest) => callDesktop(guest, call, { answer: z.null(), timeoutMs: COURTESY_MS }));
  await within(told, COURTESY_MS).catch((err: unknown) => core.log.debug({ err }, "a desktop was not told"));
}

/** Before a snapshot or a stop: has the browser put its logins on the disk. */
export const settleDesktop = (core: Core, machine: MachineRow): Promise<void> =>
  tellDesktop(core, machine, { call: "settle" });
