// One command, from the request to its end.
import type { TerminalSize } from "../../contract/api/commands.ts";
import { BerthError } from "../../contract/errors.ts";
import type { ProcessEnd, ProcessSpec } from "../../contract/guest/calls.ts";
import { createChanges } from "../changes.ts";
import { report } from "../failures.ts";
import { libc, SIGNAL } from "../linux/libc.ts";
import type { Child } from "../linux/spawn.ts";
import { endTree, releaseTree, signalTree, treeState } from "../process-trees.ts";
import { explainFailure, planProgram, startProgram } from "../programs.ts";
import { createInput, type Input } from "./input.ts";
import { createOutput, type OutputBudget } from "./output.ts";
import { type Source, type Wiring, wire } from "./stdio.ts";

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const SETTLE = { stepMs: 4, quietSteps: 3, mostSteps: 100 };
const HARMLESS = (["SIGCHLD", "SIGCONT", "SIGURG", "SIGWINCH", "SIGSTOP", "SIGTSTP"] as const).map(
  (name) => SIGNAL[name],
);

export const treeOf = (id: string) => `command-${id}`;

export type Command = ReturnType<typeof createCommand>;

export function createCommand(id: string, budget: OutputBudget) {
  const output = createOutput(budget);
  const changes = createChanges();
  const state: {
    started: boolean;
    pid?: number;
    end?: ProcessEnd;
    /** Why it was never started. */
    refusal?: unknown;
    input?: Input;
  } = { started: false };
  let running: (Child & Wiring) | undefined;
  let size: TerminalSize | undefined;
  let timer: Timer | undefined;
  let timedOut = false;
  let interruption: string | undefined;
  let ending: Promise<void> | undefined;

  function finish(end: ProcessEnd): void {
    state.end ??= end;
    changes.announce();
  }

  async function pump({ type, descriptor }: Source): Promise<void> {
    using _descriptor = descriptor;
    for (;;) {
      while (!state.end && !output.hasRoom()) await changes.next();
      await descriptor.readable();
      if (descriptor.fd < 0) return;
      const data = descriptor.readNow();
      if (data?.length === 0) return;
      // What a background child writes after the end is read and dropped: a closed pipe would kill it.
      if (!data || state.end) continue;
      output.append(type, data);
      changes.announce();
    }
  }

  /** Takes what was written before the exit, and waits for nothing that a background child might add. */
  function drain(source: Source): void {
    for (let left = source.backlog(); left > 0 && source.descriptor.fd >= 0; ) {
      const data = source.descriptor.readNow(left);
      if (!data?.length) return;
      output.append(source.type, data);
      left -= data.length;
    }
  }

  /**
   * Lets a filter such as `exec > >(tee log)` pass on the last of the output. A child that is only waiting, as in
   * `sleep 60 &`, holds the end up for a few milliseconds, and a busy one for under half a second.
   */
  async function settle({ sources }: Wiring): Promise<void> {
    for (let step = 0, quiet = 0; quiet < SETTLE.quietSteps && step < SETTLE.mostSteps; ) {
      if (sources.every(({ descriptor }) => descriptor.fd < 0)) return;
      const children = treeState(treeOf(id));
      if (children === "gone") return;
      // One that is blocked on a full pipe waits for the host, and that time is not counted.
      const heldBack = !output.hasRoom();
      quiet = children === "working" || heldBack ? 0 : quiet + 1;
      if (!heldBack) step++;
      await Bun.sleep(heldBack ? 50 : SETTLE.stepMs);
    }
  }

  function startTimer(leftMs: number, spareChildren = false): void {
    const step = Math.min(leftMs, LONGEST_TIMER_MS);
    timer = setTimeout(() => {
      if (leftMs > step) return startTimer(leftMs - step, spareChildren);
      timedOut = true;
      if (spareChildren && running) libc.kill(running.pid, SIGNAL.SIGKILL);
      else void kill();
    }, step);
  }

  async function supervise(child: Child & Wiring): Promise<void> {
    const status = await child.exited;
    running = undefined;
    clearTimeout(timer);
    const at = Date.now();
    try {
      await settle(child);
      // Whoever hears that it was killed may count on its ports and files being free.
      await ending;
      for (const source of child.sources) drain(source);
    } finally {
      state.input?.close();
      child.terminal?.release();
      finish(
        interruption === undefined
          ? { type: "exit", ...status, timedOut, at }
          : { type: "interrupted", reason: interruption },
      );
      setImmediate(releaseTree, treeOf(id));
    }
  }

  /** Throws, having started nothing, if the user or the directory is wrong. */
  function start(spec: ProcessSpec): void {
    if (state.end) return;
    const program = planProgram(spec, { terminal: spec.tty !== undefined });
    state.started = true;
    try {
      running = wire({ ...spec, tty: spec.tty && (size ?? spec.tty) }, program.user, (wiring) => ({
        ...wiring,
        ...startProgram(treeOf(id), program, wiring.stdio),
      }));
    } catch (error) {
      const { code, message } = explainFailure(program, error);
      output.append("errorBytes", Buffer.from(`berth: ${message}${spec.tty ? "\r\n" : "\n"}`));
      releaseTree(treeOf(id));
      return finish({ type: "exit", code, signal: null, timedOut: false, at: Date.now() });
    }
    state.pid = running.pid;
    if (running.stdin) state.input = createInput(running.stdin, { terminal: spec.tty !== undefined });
    if (spec.timeoutMs !== undefined) startTimer(spec.timeoutMs, spec.spareChildren);
    for (const work of [...running.sources.map(pump), supervise(running)]) {
      work.catch((error: unknown) => report(`command ${id}`, error));
    }
    changes.announce();
  }

  /** gVisor's terminals tell nobody of a resize or a hang-up, nor say who is in the foreground. */
  const lacksSignals = () => running?.terminal && running.terminal.foregroundGroup() === undefined;

  function signal(number: number): void {
    if (running) libc.kill(-(running.terminal?.foregroundGroup() ?? running.pid), number);
    // One that still waits for the boot has no handlers, and most signals would end it.
    else if (!state.started && !HARMLESS.includes(number))
      finish({ type: "exit", code: null, signal: number, timedOut: false, at: Date.now() });
  }

  function stop(graceMs: number): Promise<void> {
    const child = running;
    // Its first process may have moved itself to another cgroup, as `systemd-run --scope` does.
    const last = setTimeout(() => running && libc.kill(-running.pid, SIGNAL.SIGKILL), graceMs);
    ending = Promise.all([endTree(treeOf(id), graceMs), child?.exited]).then(() => clearTimeout(last));
    return ending;
  }

  function kill(): Promise<void> {
    if (!state.started) signal(SIGNAL.SIGKILL);
    return stop(0);
  }

  return {
    state,
    output,
    changes,
    start,
    signal,
    kill,
    hangUp(): void {
      if (!running) return signal(SIGNAL.SIGHUP);
      if (lacksSignals()) libc.kill(-running.pid, SIGNAL.SIGHUP);
      state.input?.close();
      for (const { descriptor } of running.sources) descriptor.close();
    },
    refuse(error: unknown): void {
      state.refusal = error;
      changes.announce();
    },
    resize(wanted: TerminalSize): void {
      if (running && !running.terminal) {
        throw new BerthError("invalid_argument", "the command has no terminal", { hint: "Start it with `tty`." });
      }
      size = wanted;
      running?.terminal?.resize(wanted);
      if (lacksSignals()) signalTree(treeOf(id), SIGNAL.SIGWINCH);
    },
    /** Ends it `interrupted`, after its last output. */
    async interrupt(reason: string, graceMs: number): Promise<void> {
      interruption ??= reason;
      // An interactive shell ignores SIGTERM, and saves its history on SIGHUP.
      if (running?.terminal) libc.kill(-running.pid, SIGNAL.SIGHUP);
      await stop(graceMs);
      if (!state.started) finish({ type: "interrupted", reason: interruption });
    },
  };
}
