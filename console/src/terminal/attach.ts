import type { Command } from "@berth/sdk";
import { FitAddon } from "@xterm/addon-fit";
import { follow } from "./follow.ts";
import { createTerminal, FONT } from "./xterm.ts";

interface Attachment {
  element: HTMLElement;
  command: Command;
  mayType: boolean;
  /** This page started it. Another's terminal keeps its size, and hears nothing from here, until a person types. */
  isOwn: boolean;
  isAwake: () => boolean;
  onError: (error: unknown) => void;
  signal: AbortSignal;
}

const FOCUS_REPORTS = ["\u001b[I", "\u001b[O"];

/** Shows a command's terminal in `element`, and resolves when the command has ended. */
export async function attach(attachment: Attachment): Promise<void> {
  const { element, command, mayType, isAwake, onError, signal } = attachment;
  // Cells are measured once, so the font must be there first.
  const [screen] = await Promise.all([command.screen({ signal }), document.fonts.load(FONT)]);
  signal.throwIfAborted();
  const terminal = createTerminal();
  const fitter = new FitAddon();
  const write = (data: string | Uint8Array) => new Promise<void>((done) => terminal.write(data, done));
  let drives = attachment.isOwn;

  function fit(): void {
    const size = fitter.proposeDimensions();
    if (!drives || !size?.cols || (size.cols === terminal.cols && size.rows === terminal.rows)) return;
    terminal.resize(size.cols, size.rows);
    command.resize(size, { signal }).catch(onError);
  }

  let [unsent, sending] = ["", false];
  async function send(text: string): Promise<void> {
    unsent += text;
    if (sending) return;
    sending = true;
    try {
      while (unsent !== "") {
        const piece = unsent;
        unsent = "";
        await command.write(piece, { signal });
      }
    } finally {
      [unsent, sending] = ["", false];
    }
  }

  // Input and a new size both wake a machine, so neither is sent for merely looking at it.
  const resizes = new ResizeObserver(() => isAwake() && fit());
  function takeOver(): void {
    drives = mayType;
    fit();
  }
  terminal.onData((text) => {
    if (drives && (isAwake() || !FOCUS_REPORTS.includes(text))) send(text).catch(onError);
  });
  terminal.onKey(takeOver);
  for (const name of ["paste", "input", "compositionstart"])
    element.addEventListener(name, takeOver, { capture: true, signal });
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    terminal.dispose();
  });

  terminal.options.disableStdin = !mayType;
  terminal.loadAddon(fitter);
  terminal.open(element);
  terminal.resize(screen.cols, screen.rows);
  await write(screen.data);
  resizes.observe(element);
  if (drives) terminal.focus();
  await follow(command, screen.cursor, write, signal);
  resizes.disconnect();
  terminal.options.disableStdin = true;
}
