import type { Command, Screen } from "@berth/sdk";
import { EXIT, isCode } from "../failure.ts";
import { isClosedPipe, note, write } from "../text/print.ts";
import { DEFAULT_DETACH_KEYS, parseDetachKeys } from "./detach-keys.ts";
import { forwardInput } from "./input.ts";
import { copyOutput, reportEnd } from "./outcome.ts";
import { Departure, relaySignals } from "./signals.ts";
import { CLEAR_SCREEN, enterRawMode, screenKeeper, terminalSize } from "./terminal.ts";

export interface SessionOptions {
  /** Starts or finds the command. `created` is false if `--key` found an earlier run, which is only watched. */
  open(signal: AbortSignal): Promise<Command & { created?: boolean }>;
  /** Pass on stdin: always, never, or only if a person is typing at a terminal. */
  input: boolean | "typed";
  detachKeys?: readonly number[];
  /** Begin with its screen as it stands, in place of all its output. */
  redraw?: boolean;
  /** The command is deleted with its machine once this client stops waiting, so there is no going back to it. */
  throwaway?: boolean;
}

/** Joins this process's stdio and signals to a command until it ends or the user leaves. */
export async function runSession(options: SessionOptions): Promise<{ exitCode: number; detached: boolean }> {
  const stop = new AbortController();
  const { signal } = stop;
  const opening = options.open(signal);
  const undo = [relaySignals(opening, { leave: (why) => stop.abort(why), signal }), () => stop.abort()];
  const screen = screenKeeper();
  let command: (Command & { created?: boolean }) | undefined;

  try {
    try {
      command = await opening;
      const live = command.state === "running" && command.created !== false;
      if (live) undo.unshift(...wireUp(command, options, stop));
      const drawn = live && command.tty && options.redraw ? await redraw(command, signal) : undefined;
      if (drawn) screen.observe(drawn.data);
      await copyOutput(command, { cursor: drawn?.cursor, signal }, command.tty ? screen.observe : undefined);
    } finally {
      if (command?.tty && (command.state !== "exited" || command.info.signal || command.timedOut)) screen.tidy();
      for (const step of undo) step();
    }
    return { exitCode: reportEnd(command.info), detached: false };
  } catch (error) {
    if (command && isClosedPipe(error)) {
      // As in a local pipeline, `berth exec M -- yes | head` ends its writer.
      if (command.created) await Promise.allSettled([command.signal("SIGPIPE", { signal: AbortSignal.timeout(2000) })]);
      return { exitCode: EXIT.closedPipe, detached: false };
    }
    if (!(error instanceof Departure)) throw error;
    const detached = error.signal === undefined;
    if (command && (detached || !options.throwaway))
      note(`berth: left it running; return with: berth attach ${command.id}`);
    return { exitCode: error.exitCode, detached };
  }
}

/** Connects the keyboard and the window's size. Returns what disconnects them. */
function wireUp(command: Command & { created?: boolean }, options: SessionOptions, stop: AbortController) {
  const { signal } = stop;
  const undo: (() => void)[] = [];
  // process.stdin is made on first use, which a command without input need not pay for.
  const typed = options.input !== false && command.tty !== null && process.stdin.isTTY;
  if (typed) undo.push(enterRawMode());

  if (typed || (options.input === true && (command.interactive || command.tty))) {
    forwardInput(command, {
      // Somebody else's terminal outlives a visitor's input.
      closeAtEnd: !typed && (command.created === true || !command.tty),
      detachKeys: typed ? (options.detachKeys ?? parseDetachKeys(DEFAULT_DETACH_KEYS)) : [],
      signal,
      onDetach: () => stop.abort(new Departure()),
      // A command that has just ended refuses input. Its output tells the rest.
      onError: (error) => isCode(error, "conflict", "not_found", "machine_not_running") || stop.abort(error),
    });
  }

  if (command.tty) {
    let resizing: Promise<unknown> = Promise.resolve();
    // One at a time, so that the last size wins. A size that is lost is not worth ending the session for.
    const resize = () => (resizing = resizing.then(() => Promise.allSettled([fitToWindow(command, signal)])));
    const onResize = () => void resize();
    process.on("SIGWINCH", onResize);
    undo.push(() => void process.off("SIGWINCH", onResize));
  }
  return undo;
}

async function fitToWindow(command: Command, signal: AbortSignal): Promise<void> {
  const size = terminalSize();
  if (size) await command.resize(size, { signal });
}

async function redraw(command: Command, signal: AbortSignal): Promise<Screen> {
  // A key that may only read cannot resize, and still gets the screen.
  await Promise.allSettled([fitToWindow(command, signal)]);
  const screen = await command.screen({ signal });
  await write(process.stdout, (process.stdout.isTTY ? CLEAR_SCREEN : "") + screen.data);
  return screen;
}
