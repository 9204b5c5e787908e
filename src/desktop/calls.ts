// Takes the server's calls. The server decides who may make them.
import type { Socket } from "node:net";
import { BerthError } from "../contract/errors.ts";
import type { DesktopCall, DesktopOrder } from "../contract/guest/desktop-calls.ts";
import { delimited } from "../lib/delimited.ts";
import { messageOf } from "../lib/system-errors.ts";
import { createTurns } from "../lib/turns.ts";
import { clearClipboard } from "./screen.ts";

const REMEMBERED = 64;
const CALL_BYTES = 8 * 1024 * 1024;

export type Perform = (order: DesktopOrder, signal: AbortSignal) => Promise<unknown>;

function failure(error: unknown): object {
  const known = error instanceof BerthError ? error : undefined;
  const hint = known?.hint ?? "read the page again, or see `berth service logs MACHINE berth-desktop`";
  return { error: { code: known?.code ?? "guest_error", message: messageOf(error), hint } };
}

export function takeCalls(perform: Perform): (socket: Socket) => void {
  const turns = createTurns();
  const remembered = new Map<string, { answer: Promise<object>; cancel: AbortController }>();
  let era: string | undefined;

  async function run(call: DesktopCall, signal: AbortSignal): Promise<unknown> {
    await turns.take("era", async () => {
      if (call.era === undefined || call.era === era) return;
      if (era !== undefined) await clearClipboard();
      era = call.era;
    });
    if (call.call !== "browser" && call.call !== "input") return perform(call, signal);
    return turns.take(call.call, () => {
      signal.throwIfAborted();
      return perform(call, signal);
    });
  }

  /** A server that died in the middle of a click asks again, and must not click twice. */
  function begin(call: DesktopCall) {
    const earlier = call.id === undefined ? undefined : remembered.get(call.id);
    if (earlier) return earlier;
    const cancel = new AbortController();
    const begun = { cancel, answer: run(call, cancel.signal).then((result) => ({ result: result ?? null }), failure) };
    if (call.id !== undefined) remembered.set(call.id, begun);
    for (const id of [...remembered.keys()].slice(0, -REMEMBERED)) remembered.delete(id);
    return begun;
  }

  return (socket) => {
    const lines = delimited(10, CALL_BYTES);
    let begun: ReturnType<typeof begin> | undefined;
    socket.on("error", () => socket.destroy());
    socket.on("data", (piece: Buffer) => {
      try {
        for (const line of lines(piece)) {
          if (begun) return begun.cancel.abort(new Error("the call was cut short, and may be partly done"));
          begun = begin(JSON.parse(String(line)) as DesktopCall);
          void begun.answer.then((answer) => socket.end(`${JSON.stringify(answer)}\n`));
        }
      } catch (error) {
        socket.end(`${JSON.stringify(failure(error))}\n`);
      }
    });
  };
}
