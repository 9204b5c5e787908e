import { spawnSync } from "node:child_process";
import type { TerminalSize } from "@berth/sdk";

/** Undoes what a full-screen program leaves on: margins, a hidden cursor, colours, mouse reports, paste and key modes. */
const RESET_MODES =
  "\x1b7\x1b[r\x1b8\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?1l\x1b>";

export const CLEAR_SCREEN = "\x1b[H\x1b[2J";

export function terminalSize(): TerminalSize | undefined {
  const terminal = [process.stdout, process.stderr].find((stream) => stream.isTTY && stream.columns && stream.rows);
  return terminal && { cols: Math.min(terminal.columns, 1000), rows: Math.min(terminal.rows, 1000) };
}

/** Hands every key, and every byte of output, through untouched. Returns what undoes that. */
export function enterRawMode(): () => void {
  process.stdin.setRawMode(true);
  // Node's raw mode still turns LF into CR LF, which misplaces the cursor of full-screen programs.
  // Where there is no stty the rest still works, and leaving raw mode undoes this too.
  spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
  return () => void process.stdin.setRawMode(false);
}

/** Follows what a program draws, to tidy up after one that was left or killed before it could do so itself. */
export function screenKeeper() {
  let tail = "";
  let onAlternateScreen = false;
  return {
    observe: (drawn: Uint8Array | string): void => {
      const text = tail + Buffer.from(drawn).toString("latin1");
      const last = text.match(/\[\?(?:1049|1047|47)[hl]/g)?.at(-1);
      if (last) onAlternateScreen = last.endsWith("h");
      tail = text.slice(-8);
    },
    tidy(): void {
      // Leaving the alternate screen also moves the cursor, so it is done only from there.
      if (process.stdout.isTTY) process.stdout.write(`${onAlternateScreen ? "\x1b[?1049l" : ""}${RESET_MODES}\r\n`);
    },
  };
}
