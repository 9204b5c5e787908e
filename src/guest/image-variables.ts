import { IMAGE_FILE } from "../contract/guest/layout.ts";
import { readSmallFile } from "./linux/small-files.ts";

/** The image's own ENV. The machine's root can edit the file, and a damaged one must not lock them out. */
export function imageVariables(): Record<string, string> {
  const text = readSmallFile(IMAGE_FILE);
  if (text === undefined) return {};
  try {
    const { env } = JSON.parse(text) as { env: Record<string, unknown> };
    const usable = (entry: [string, unknown]): entry is [string, string] =>
      typeof entry[1] === "string" && !entry.join("=").includes("\0");
    return Object.fromEntries(Object.entries(env).filter(usable));
  } catch {
    return {};
  }
}
