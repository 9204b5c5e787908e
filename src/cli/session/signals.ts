import type { Command } from "@berth/sdk";
import { signalNumber } from "../../contract/signals.ts";
import { note } from "../text/print.ts";

const PRESSES_TO_LEAVE = 3;
const PRESS_WINDOW_MS = 2000;

/** Why this client stopped following a command that has not ended. */
export class Departure extends Error {
  /** The signal behind it, unless the user detached. */
  readonly signal: string | undefined;

  constructor(signal?: string) {
    super(signal ?? "detached");
    this.signal = signal;
  }

  get exitCode(): number {
    return this.signal ? 128 + (signalNumber(this.signal) ?? 0) : 0;
  }
}

/**
 * Ctrl-C and Ctrl-\ go to the command, even one that is still starting. SIGTERM and SIGHUP are meant for this client,
 * and so is Ctrl-C pressed three times in a row: those `leave`. Returns what stops all this.
 */
export function relaySignals(command: Promise<Command>, session: { leave(why: Departure): void; signal: AbortSignal }) {
  let presses = 0;
  let pressedAt = 0;

  function forward(name: NodeJS.Signals): void {
    presses = Date.now() - pressedAt < PRESS_WINDOW_MS ? presses + 1 : 1;
    pressedAt = Date.now();
    if (presses >= PRESSES_TO_LEAVE) return session.leave(new Departure(name));
    if (presses === PRESSES_TO_LEAVE - 1) note("berth: once more to stop waiting for the command");
    // If this fails the command has ended or the server is gone, and its output tells of either.
    void Promise.allSettled([command.then((started) => started.signal(name, { signal: session.signal }))]);
  }

  const leave = (name: NodeJS.Signals) => session.leave(new Departure(name));
  process.on("SIGINT", forward).on("SIGQUIT", forward).on("SIGTERM", leave).on("SIGHUP", leave);
  return () => void process.off("SIGINT", forward).off("SIGQUIT", forward).off("SIGTERM", leave).off("SIGHUP", leave);
}
