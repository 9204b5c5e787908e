// What long commands say while they work. All of it goes to stderr.
import { createInterface } from "node:readline/promises";
import { BerthError } from "../../contract/errors.ts";

const ERASE_LINE = "\r\x1b[K";
let lineIsOpen = false;

function print(line: string): void {
  process.stderr.write(`${lineIsOpen ? "\n" : ""}${line}\n`);
  lineIsOpen = false;
}

export const step = (message: string): void => print(`==> ${message}`);
export const note = (message: string): void => print(`    ${message}`);
export const warning = (message: string): void => print(`warning: ${message}`);

/** A line for each stage. A terminal also shows the stage's detail, in place. */
export function showProgress(stage: string, detail?: string): void {
  if (!process.stderr.isTTY) return detail === undefined ? note(stage) : undefined;
  const start = detail !== undefined ? ERASE_LINE : lineIsOpen ? "\n" : "";
  process.stderr.write(`${start}    ${stage} ${detail ?? ""}`);
  lineIsOpen = true;
}

export function endProgress(): void {
  if (lineIsOpen) process.stderr.write("\n");
  lineIsOpen = false;
}

/** Returns only on a yes. `action` completes "about to ...". */
export async function requireConsent(action: string): Promise<void> {
  const hint = "run it again with --yes to go ahead";
  if (!process.stdin.isTTY) {
    throw new BerthError("invalid_argument", `this would ${action}, and there is no terminal to ask on`, { hint });
  }
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    // Ctrl-C and Ctrl-D are a no.
    terminal.once("close", () => resolve(""));
    terminal.question(`This will ${action}. Go ahead? [y/N] `).then(resolve, () => resolve(""));
  });
  if (!/^y(es)?$/i.test(answer.trim())) throw new BerthError("conflict", "cancelled", { hint });
}
