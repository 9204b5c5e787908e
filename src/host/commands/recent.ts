// The short output of commands that have just exited. The timeline and the caller both read it at once, and each read of
// a log is five trips to a worker thread.
import { KiB } from "../../contract/units.ts";
import type { LogEvent } from "../interface/commands.ts";
import type { OutputChunk } from "../interface/guest.ts";

const KEPT = { bytes: 16 * KiB, chunks: 16, commands: 64 };

export interface RecentOutput {
  /** For a command's output from its first byte. Call `exited` once all of it is in the log. */
  gather(id: string): { add(chunk: OutputChunk): void; exited(): void };
  whole(id: string): LogEvent[] | undefined;
  forget(id: string): void;
}

export function createRecentOutput(): RecentOutput {
  const kept = new Map<string, LogEvent[]>();
  return {
    gather(id) {
      let events: LogEvent[] | undefined = [];
      let cursor = 0;
      return {
        add(chunk) {
          cursor += chunk.data.length;
          if (!events || cursor > KEPT.bytes || events.length >= KEPT.chunks) events = undefined;
          else if (chunk.data.length > 0) events.push({ ...chunk, data: Buffer.from(chunk.data), cursor });
        },
        exited() {
          if (!events?.length) return;
          kept.set(id, events);
          for (const oldest of kept.keys().take(Math.max(0, kept.size - KEPT.commands))) kept.delete(oldest);
        },
      };
    },
    whole: (id) => kept.get(id),
    forget: (id) => void kept.delete(id),
  };
}
