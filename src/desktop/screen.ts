// The mouse, the keyboard, the clipboard and pictures, for whatever is on the screen.
import { once } from "node:events";
import { readFile, rm } from "node:fs/promises";
import type { DesktopInput } from "../contract/api/desktop-actions.ts";
import { BerthError } from "../contract/errors.ts";
import { CLIPBOARD_BYTES } from "../contract/guest/desktop.ts";
import { keysForScreen } from "./keys.ts";
import { runTool, SCRATCH, startAsUser } from "./programs.ts";

const BUTTONS = { left: 1, middle: 2, right: 3 };
const WHEEL = { up: 4, down: 5, left: 6, right: 7 };

async function requireOnScreen(points: [number, number][]): Promise<void> {
  const { output } = await runTool(["xdotool", "getdisplaygeometry"]);
  const [width = 0, height = 0] = String(output).split(" ").map(Number);
  const outside = points.find(([x, y]) => x >= width || y >= height);
  if (!outside) return;
  throw new BerthError("invalid_argument", `${outside.join(",")} is off the screen, which is ${width}x${height}`, {
    hint: "count pixels from the top left corner of a screenshot",
  });
}

async function wordsFor(input: DesktopInput): Promise<(string | number)[]> {
  if (input.action === "type") return ["type", "--file", "-"];
  if (input.action === "press") return ["key", keysForScreen(input.keys)];
  const { x, y } = input;
  const [toX, toY] = input.action === "drag" ? [input.toX, input.toY] : [x, y];
  await requireOnScreen([
    [x, y],
    [toX, toY],
  ]);
  const move = ["mousemove", x, y];
  const clicks = (count: number, button: number) => [...move, "click", "--repeat", count, "--delay", 30, button];
  if (input.action === "click") return clicks(input.count, BUTTONS[input.button]);
  if (input.action === "scroll") return clicks(input.steps, WHEEL[input.direction]);
  if (input.action === "move") return move;
  // Programs take a jump for a click, so it goes in steps.
  const along = (part: number) => [x + (toX - x) * part, y + (toY - y) * part].map(Math.round);
  const steps = [0.1, 0.5, 0.9, 1].flatMap((part) => ["mousemove", ...along(part), "sleep", 0.03]);
  return [...move, "mousedown", 1, ...steps, "mouseup", 1];
}

export async function sendInput(input: DesktopInput, signal: AbortSignal): Promise<null> {
  const argv = ["xdotool", ...(await wordsFor(input)).map(String)];
  // Killed half-way, it would leave a key or a button down. So it is stopped only between short runs.
  const runs = input.action === "type" ? (input.text.match(/.{1,16}/gsu) ?? []) : [""];
  for (const text of runs) {
    signal.throwIfAborted();
    await runTool(argv, { input: text });
  }
  return null;
}

export async function screenshot(signal: AbortSignal): Promise<string> {
  const file = `${SCRATCH}/${crypto.randomUUID()}.png`;
  try {
    await runTool(["scrot", "--silent", "--pointer", "--compression", "3", file], { signal });
    return await readFile(file, "base64");
  } finally {
    await rm(file, { force: true });
  }
}

export async function readClipboard(signal: AbortSignal): Promise<string> {
  // It fails when the clipboard holds no text, which is an empty answer here.
  const script = `xclip -out -selection clipboard 2>/dev/null | head -c ${CLIPBOARD_BYTES + 1}`;
  const { output } = await runTool(["timeout", "10", "sh", "-c", script], { signal });
  if (output.length <= CLIPBOARD_BYTES) return String(output);
  throw new BerthError("too_large", "the clipboard holds more than 512K", { hint: "save it to a file, and read that" });
}

export async function writeClipboard(text: string, selection = "clipboard"): Promise<null> {
  // A child of it stays to serve the text, and would hold a pipe open.
  const child = startAsUser(["xclip", "-in", "-selection", selection], ["pipe", "ignore", "ignore"]);
  child.stdin?.on("error", () => undefined).end(text);
  const [code] = await once(child, "exit");
  if (code !== 0) throw new Error(`xclip failed with exit ${code}`);
  return null;
}

export async function clearClipboard(): Promise<void> {
  await Promise.all(["clipboard", "primary"].map((selection) => writeClipboard("", selection)));
}
