import { stripVTControlCharacters } from "node:util";

/** Without escape sequences or control characters, and of a line that was redrawn, only its last state. */
export function plainText(bytes: Uint8Array): string {
  return stripVTControlCharacters(new TextDecoder().decode(bytes))
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "")
    .join("\n")
    .replace(/[^\P{Cc}\n\t]/gu, "");
}
