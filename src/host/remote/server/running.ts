// The calls that servers have made and not yet finished with. One that changes something outlives its connection, so that
// its server can come back for the answer, and it is never done twice.
import type { Channel } from "../../../contract/guest/channel.ts";
import { FINISHED } from "../wire/line.ts";
import { REMEMBER_MS } from "../wire/protocol.ts";

/** How long work goes on for a server that has gone, before its signal fires. */
const ORPHANED_MS = 30_000;

/** What a call names its methods in. */
export interface Target {
  table: object;
  object: object;
}

export interface Running {
  abort: AbortController;
  /** The packet that answers it, if it outlives its connection. */
  kept?: Promise<Buffer>;
  /** It returned a socket, whose last bytes its signal would cut off. */
  dialled?: boolean;
  /** The handle that it returned. */
  held?: Target & { release(): Promise<void> };
}

export interface RunningCalls {
  /** The call of that name, which is new unless an earlier connection carried it. */
  attach(key: string, channel: Channel): Running;
  find(key: string): Running | undefined;
}

export function createRunningCalls(): RunningCalls {
  const calls = new Map<string, Running & { channel?: Channel; timers: NodeJS.Timeout[] }>();
  return {
    find: (key) => calls.get(key),
    attach(key, channel) {
      const call = calls.get(key) ?? { abort: new AbortController(), timers: [] };
      calls.set(key, call);
      for (const timer of call.timers.splice(0)) clearTimeout(timer);
      call.channel = channel;
      channel.onClose((reason) => {
        if (call.channel !== channel) return;
        const abort = (): void => call.abort.abort(new Error("the server that asked for it has gone"));
        if (call.kept && reason !== FINISHED) {
          call.timers.push(setTimeout(abort, ORPHANED_MS).unref());
          call.timers.push(setTimeout(() => calls.delete(key), REMEMBER_MS).unref());
          return;
        }
        calls.delete(key);
        // Work that has been answered may have left its signal with something that carries on.
        if (!call.kept && !call.dialled) abort();
      });
      return call;
    },
  };
}
