import type { Command } from "@berth/sdk";
import { detachScanner } from "./detach-keys.ts";

/** Read ahead of the command by this much, and no more. */
const BATCH_BYTES = 1024 * 1024;
const HOLD_KEYS_MS = 1000;

export interface InputOptions {
  /** Whether the end of this input ends the command's. */
  closeAtEnd: boolean;
  detachKeys: readonly number[];
  signal: AbortSignal;
  onDetach(): void;
  onError(error: unknown): void;
}

/** Sends this process's stdin to a command, until `signal` is aborted. */
export function forwardInput(command: Command, options: InputOptions): void {
  const { signal } = options;
  const { stdin } = process;
  const scanner = detachScanner(options.detachKeys);
  let waiting: Uint8Array[] = [];
  let waitingBytes = 0;
  let sending = false;
  let open = true;
  let ending: "detach" | "end" | undefined;
  let holdTimer: NodeJS.Timeout | undefined;

  // What arrives while one request is under way goes in the next, so a fast source is not held to a chunk a trip.
  async function send(): Promise<void> {
    sending = true;
    while (open && waitingBytes > 0) {
      const batch = Buffer.concat(waiting);
      waiting = [];
      waitingBytes = 0;
      if (!ending) stdin.resume();
      open = await command.write(batch, { signal });
    }
    sending = false;
    if (ending === "detach") options.onDetach();
    else if (ending === "end" && open && options.closeAtEnd) {
      open = false;
      await command.closeStdin({ signal });
    }
  }

  function offer(bytes: Uint8Array = new Uint8Array()): void {
    if (open || !stdin.isTTY) {
      waiting.push(bytes);
      waitingBytes += bytes.length;
    }
    if (waitingBytes >= BATCH_BYTES) stdin.pause();
    if (!sending) send().catch((error) => options.onError(error));
  }

  function onData(typed: Buffer): void {
    clearTimeout(holdTimer);
    const { pass, detach } = scanner.scan(typed);
    if (detach) {
      ending = "detach";
      stdin.pause();
    }
    // Keys typed just before a detach get a moment to arrive, but a command that reads nothing cannot hold it up.
    if (detach) holdTimer = setTimeout(() => options.onDetach(), HOLD_KEYS_MS);
    else if (options.detachKeys.length > 0) holdTimer = setTimeout(() => offer(scanner.release()), HOLD_KEYS_MS);
    offer(pass);
  }

  function onEnd(): void {
    ending ??= "end";
    offer(scanner.release());
  }

  stdin.on("data", onData).on("end", onEnd);
  stdin.on("error", (error) => options.onError(error));
  signal.addEventListener("abort", () => {
    clearTimeout(holdTimer);
    stdin.off("data", onData).off("end", onEnd).destroy();
  });
}
