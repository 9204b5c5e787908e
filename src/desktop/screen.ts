// Pictures of the screen, and its clipboard.
import { once } from "node:events";
import { readFile, rm } from "node:fs/promises";
import { BerthError } from "../contract/errors.ts";
import { CLIPBOARD_BYTES } from "../contract/guest/desktop.ts";
import { runTool, SCRATCH, startAsUser } from "./programs.ts";

export async function screenshot(signal: AbortSignal): Promise<string> {
  const file = `${SCRATCH}/${crypto.randomUUID()}.png`;
  try {
    await runTool(["scrot", "--silent", "--pointer", "--compression", "3", file], signal);
    return await readFile(file, "base64");
  } finally {
    await rm(file, { force: true });
  }
}

export async function readClipboard(signal: AbortSignal): Promise<string> {
  // It fails when the clipboard holds no text, which is an empty answer here.
  const script = `xclip -out -selection clipboard 2>/dev/null | head -c ${CLIPBOARD_BYTES + 1}`;
  const output = await runTool(["timeout", "10", "sh", "-c", script], signal);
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
