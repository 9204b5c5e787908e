// The pipes or the terminal between the agent and one command.
import { closeSync, fchmodSync } from "node:fs";
import type { ProcessSpec } from "../../contract/guest/calls.ts";
import { KiB } from "../../contract/units.ts";
import { withEffectiveUser } from "../linux/credentials.ts";
import { Descriptor, pipe } from "../linux/descriptor.ts";
import type { Stdio } from "../linux/spawn.ts";
import { openTerminal, type Terminal } from "../linux/terminal.ts";
import type { User } from "../users.ts";
import type { OutputType } from "./output.ts";

/** More than the kernel holds for a terminal, which cannot tell how much that is. */
const TERMINAL_BACKLOG_BYTES = 256 * KiB;

export interface Source {
  type: OutputType;
  descriptor: Descriptor;
  /** At least as many bytes as wait in it now. */
  backlog(): number;
}

export interface Wiring {
  stdio: Stdio;
  stdin: Descriptor | undefined;
  sources: Source[];
  terminal: Terminal | undefined;
}

/** Opening /dev/stderr checks the pipe's mode, also after `sudo -u`. Only a holder of the pipe has a path to it. */
function pipeFor(user: User): ReturnType<typeof pipe> {
  const made = pipe();
  try {
    fchmodSync(made.reader, 0o666);
    return made;
  } catch {
    // gVisor's pipes keep their mode and their maker.
    if (user.uid === 0) return made;
    for (const end of Object.values(made)) closeSync(end);
    return withEffectiveUser(user.uid, pipe);
  }
}

/** Hands the wiring to `start`. The child's ends are closed afterwards, and the agent's too if it throws. */
export function wire<T>(spec: ProcessSpec, user: User, start: (wiring: Wiring) => T): T {
  using theirs = new DisposableStack();
  using ours = new DisposableStack();

  function connect(toChild: boolean): { child: number; descriptor: Descriptor } {
    const { reader, writer } = pipeFor(user);
    const child = theirs.adopt(toChild ? reader : writer, closeSync);
    const descriptor = ours.use(new Descriptor(toChild ? writer : reader));
    return { child, descriptor };
  }

  function withPipes(): Wiring {
    const stdin = spec.openStdin ? connect(true) : undefined;
    const [stdout, stderr] = [connect(false), connect(false)];
    const source = (type: OutputType, descriptor: Descriptor) => ({
      type,
      descriptor,
      backlog: () => descriptor.pending(),
    });
    return {
      stdio: [stdin?.child, stdout.child, stderr.child],
      stdin: stdin?.descriptor,
      sources: [source("bytes", stdout.descriptor), source("errorBytes", stderr.descriptor)],
      terminal: undefined,
    };
  }

  function withTerminal(terminal: Terminal): Wiring {
    const descriptor = ours.use(terminal.master);
    ours.defer(() => terminal.release());
    const sources = [{ type: "bytes" as const, descriptor, backlog: () => TERMINAL_BACKLOG_BYTES }];
    return { stdio: terminal.path, stdin: descriptor, sources, terminal };
  }

  const started = start(
    spec.tty ? withTerminal(openTerminal(spec.tty, user.uid, spec.login?.terminalModes)) : withPipes(),
  );
  ours.move();
  return started;
}
