import { chownSync, closeSync, constants, openSync } from "node:fs";
import type { TerminalSize } from "../../contract/api/commands.ts";
import { Descriptor, wakeReady } from "./descriptor.ts";
import { check, libc, O_CLOEXEC } from "./libc.ts";
import { applyModes } from "./terminal-modes.ts";

const [TCGETS, TCSETS, TIOCGPGRP, TIOCSWINSZ] = [0x5401, 0x5402, 0x540f, 0x5414];
const [TIOCGPTN, TIOCSPTLCK] = [0x80045430, 0x40045431];
const IUTF8 = 0o40000;

export interface Terminal {
  master: Descriptor;
  path: string;
  resize(size: TerminalSize): void;
  foregroundGroup(): number | undefined;
  /** Until this is called, the master sees no end, even while no program has the terminal open. */
  release(): void;
}

export function openTerminal(size: TerminalSize, owner: number, modes: Record<number, number> = {}): Terminal {
  const flags = constants.O_RDWR | constants.O_NOCTTY | O_CLOEXEC;
  using undo = new DisposableStack();
  const master = undo.use(new Descriptor(openSync("/dev/ptmx", flags)));
  const word = new Int32Array(1);
  check(libc.ioctl(master.fd, TIOCSPTLCK, word), "unlockpt");
  check(libc.ioctl(master.fd, TIOCGPTN, word), "ptsname");
  const path = `/dev/pts/${word[0]}`;
  chownSync(path, owner, -1);

  // Without IUTF8, a backspace erases one byte of a character. The input flags are the first word of `termios`.
  const termios = new Uint32Array(16);
  check(libc.ioctl(master.fd, TCGETS, termios), "tcgetattr");
  termios[0] = (termios[0] ?? 0) | IUTF8;
  applyModes(termios, modes);
  check(libc.ioctl(master.fd, TCSETS, termios), "tcsetattr");

  const resize = ({ rows, cols }: TerminalSize) =>
    void libc.ioctl(master.fd, TIOCSWINSZ, Uint16Array.of(rows, cols, 0, 0));
  resize(size);
  const slave = openSync(path, flags);
  undo.move();
  return {
    master,
    path,
    resize,
    foregroundGroup: () => (libc.ioctl(master.fd, TIOCGPGRP, word) === 0 && word[0]) || undefined,
    release() {
      closeSync(slave);
      wakeReady();
    },
  };
}
