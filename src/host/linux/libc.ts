import { getSystemErrorMessage, getSystemErrorName } from "node:util";
import koffi from "koffi";

// The default of 256 would refuse calls when many machines start at once.
// It must be set before any library is loaded, so the rest of the host takes `libc` from here.
koffi.config({ ...koffi.config(), max_async_calls: 4096 });

export const libc = koffi.load("libc.so.6");

export type Argument = number | bigint | string | Uint8Array | null;

/** An error shaped like Node's own, from the errno of the call that just failed. */
function lastError(what: string): NodeJS.ErrnoException {
  const errno = -koffi.errno();
  return Object.assign(new Error(`${what}: ${getSystemErrorMessage(errno)}`), {
    code: getSystemErrorName(errno),
    errno,
  });
}

/** Binds a call that returns -1 on failure and never blocks. `what` names the step in its error. */
export function bindSync(prototype: string): (what: string, ...args: Argument[]) => number {
  const call = libc.func(prototype);
  return (what, ...args) => {
    const result = Number(call(...args));
    if (result < 0) throw lastError(what);
    return result;
  };
}

/** The same for a call that may block. It runs on a worker thread. */
export function bindAsync(prototype: string): (what: string, ...args: Argument[]) => Promise<number> {
  const call = libc.func(prototype);
  return (what, ...args) =>
    new Promise((resolve, reject) => {
      call.async(...args, (error: Error | null, result: number | bigint) => {
        if (error) reject(error);
        else if (result < 0) reject(lastError(what));
        else resolve(Number(result));
      });
    });
}

export function addressOf(buffer: Uint8Array): bigint {
  return koffi.address(buffer);
}
