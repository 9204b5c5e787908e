// Waiting for a guest that has just been started, and keeping the evidence if it goes wrong.
import type { Logger } from "pino";
import type { Accelerator } from "../../../contract/api/machines.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import { within } from "../../../lib/waiting.ts";
import { PATIENCE } from "./installation.ts";
import type { Started } from "./jail.ts";
import { hasOwnDaemons } from "./steward.ts";

const BOOT_DEADLINE_MS = 60_000;

/** Tells whether the guest has daemons of its own. */
export async function firstAnswer(
  { printed, ended }: Started,
  boot: { directory: string; accelerator: Accelerator; log: Logger; signal?: AbortSignal | undefined },
): Promise<boolean> {
  const { directory, log, signal } = boot;
  const deadline = AbortSignal.timeout(BOOT_DEADLINE_MS * PATIENCE[boot.accelerator]);
  // The task that the kernel killed may be the one that was to answer. Later, the machine is left to its owner.
  const crashed = new AbortController();
  void printed.oops.then((oops) => {
    log.warn({ oops, console: printed.whole() }, "a guest's kernel crashed");
    crashed.abort(new Error(`the guest's kernel crashed (${oops}); the server's log has its console`));
  });
  // A panic ends QEMU, and need not follow an oops.
  void ended.then(() => {
    if (printed.whole().includes("Kernel panic")) log.warn({ console: printed.whole() }, "a guest's kernel crashed");
  });
  try {
    return await hasOwnDaemons(directory, AbortSignal.any([deadline, crashed.signal, ...(signal ? [signal] : [])]));
  } catch (cause) {
    signal?.throwIfAborted();
    crashed.signal.throwIfAborted();
    await within(ended, 1000);
    log.warn({ err: cause, console: printed.whole() }, "a guest did not start");
    const why = deadline.aborted ? "the guest did not answer in time" : messageOf(cause);
    throw new Error(`${why}: ${printed.brief()}`, { cause });
  }
}
