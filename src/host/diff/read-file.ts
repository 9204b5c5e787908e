import { readlinkSync } from "node:fs";
import { BerthError } from "../../contract/errors.ts";
import { type Directory, type Entry, openView, type View } from "./view.ts";
import { fromUnicode, holdFile, piecesOf, quoted, raw } from "./walker/files.ts";
import type { Layers } from "./walker/jobs.ts";
import type { Output } from "./walker/pipes.ts";

/** The kernel's own bound. */
const MAX_LINKS = 40;

/** Follows links as the guest would: `/` is the view's root, and `..` stops there. `held` keeps the result valid. */
export function resolve(view: View, path: string, held: DisposableStack): Entry | undefined {
  const trail: { entry: Entry; directory?: Directory }[] = [{ entry: view.root }];
  const leave = (depth: number): void => {
    for (const { directory } of trail.splice(depth)) directory?.[Symbol.dispose]();
  };
  held.defer(() => leave(0));
  const names = path.split("/");
  for (let links = 0, name = names.shift(); name !== undefined; name = names.shift()) {
    const here = trail.at(-1);
    if (!here?.entry.stats.isDirectory()) return undefined;
    if (name === "..") leave(Math.max(1, trail.length - 1));
    if (name === "" || name === "." || name === "..") continue;
    here.directory ??= view.open(here.entry);
    const entry = here.directory.find(name);
    if (!entry) return undefined;
    if (!entry.stats.isSymbolicLink()) {
      trail.push({ entry });
      continue;
    }
    if (++links > MAX_LINKS) {
      throw new BerthError("invalid_argument", `${quoted(path)} leads through more than ${MAX_LINKS} symbolic links`, {
        hint: "the links may form a loop; name the file itself",
      });
    }
    const target = readlinkSync(raw(entry.at), "latin1");
    if (target.startsWith("/")) leave(1);
    names.unshift(...target.split("/"));
  }
  return trail.at(-1)?.entry;
}

export function copyFileOut(layers: Layers, guestPath: string, output: Output): void {
  const path = fromUnicode(guestPath);
  using held = new DisposableStack();
  const entry = resolve(openView(layers), path, held);
  if (!entry) {
    throw new BerthError("file_not_found", `the snapshot has no file ${quoted(path)}`, {
      hint: "check the path; /run, /dev, /proc and /sys are not part of a snapshot",
    });
  }
  if (!entry.stats.isFile()) {
    const kind = entry.stats.isDirectory() ? "a directory" : "a FIFO, a socket or a device";
    throw new BerthError("invalid_argument", `${quoted(path)} is ${kind}`, { hint: "name a regular file" });
  }
  using file = holdFile(entry.at);
  for (const piece of piecesOf(file.fd, 0, Number(entry.stats.size))) output.write(piece);
}
