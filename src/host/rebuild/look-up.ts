// Single paths of a view. Paths and text are Latin-1, as everywhere in the walker.
import { readFileSync } from "node:fs";
import { posix } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { formatSize, MiB } from "../../contract/units.ts";
import { resolve } from "../diff/read-file.ts";
import type { Entry, View } from "../diff/view.ts";
import { holdFile, quoted } from "../diff/walker/files.ts";

const MAX_TEXT_BYTES = 32 * MiB;

/** Like `resolve`, but a link at the end is the result. */
export function entryAt(view: View, path: string, held: DisposableStack): Entry | undefined {
  const parent = resolve(view, posix.dirname(path), held);
  return parent?.stats.isDirectory() ? held.use(view.open(parent)).find(posix.basename(path)) : undefined;
}

export function contentOf(entry: Entry | undefined): Buffer {
  if (!entry?.stats.isFile()) return Buffer.of();
  if (entry.stats.size > MAX_TEXT_BYTES) {
    throw new BerthError("too_large", `${quoted(entry.path)} is larger than ${formatSize(MAX_TEXT_BYTES)}`, {
      hint: "mend it in the machine",
    });
  }
  using file = holdFile(entry.at);
  return readFileSync(file.fd);
}

/** Empty if there is no such file. */
export function textAt(view: View, path: string): string {
  using held = new DisposableStack();
  return contentOf(resolve(view, path, held)).toString("latin1");
}
