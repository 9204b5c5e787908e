// A browser opens at most six connections to one origin, for all of its tabs, and a stream holds one for good.
import type { Command } from "@berth/sdk";
import { pause } from "../api/client.ts";

const STREAM_SLOTS = 3;
const POLL_MS = 200;

/** Runs `work`, and tells it whether it may hold a stream meanwhile. */
async function inSlot(work: (mayStream: boolean) => Promise<void>, slot = 0): Promise<void> {
  // A page on plain HTTP has no locks. Only one tab has the focus, though.
  if (!navigator.locks) return work(document.hasFocus());
  if (slot === STREAM_SLOTS) return work(false);
  const ran = await navigator.locks.request(`berth-stream-${slot}`, { ifAvailable: true }, async (lock) => {
    if (lock) await work(true);
    return lock !== null;
  });
  if (!ran) await inSlot(work, slot + 1);
}

/** Each byte from `cursor` on, until the command ends. A hidden tab holds no connection, and catches up later. */
export async function follow(
  command: Command,
  from: number,
  write: (data: Uint8Array) => Promise<void>,
  signal: AbortSignal,
): Promise<void> {
  let cursor = from;
  async function read(mayStream: boolean): Promise<void> {
    const turn = new AbortController();
    const until = AbortSignal.any([signal, turn.signal]);
    document.addEventListener("visibilitychange", () => turn.abort(), { signal: until });
    if (!navigator.locks) addEventListener("blur", () => turn.abort(), { signal: until });
    try {
      for await (const chunk of command.output({ cursor, follow: mayStream, signal: until })) {
        cursor = chunk.cursor;
        await write(chunk.data);
      }
    } catch (error) {
      if (!turn.signal.aborted) throw error;
    } finally {
      turn.abort();
    }
  }

  for (;;) {
    if (!document.hidden) await inSlot(read);
    if (command.state !== "running") return;
    await pause(POLL_MS, signal);
    signal.throwIfAborted();
  }
}
