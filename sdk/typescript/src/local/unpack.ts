// A machine writes the archive, so every entry may be an attack. The tar library only parses here: its own
// extractor rewrites absolute links, which are common and harmless so long as nothing is written through them.
import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { Parser, type ReadEntry } from "tar";
import { BerthError } from "../errors.ts";
import type { ByteStream } from "../types/values.ts";
import { asBuffer } from "../wire/bytes.ts";
import { draftFor, localError } from "./disk.ts";

/** No setuid or setgid. Owners are never set, so everything belongs to whoever downloads it. */
const KEPT_BITS = 0o1777;

/** Unpacks into `target` and nowhere else. Returns the entries that are neither files, directories nor links. */
export async function unpackTree(tar: ByteStream, target: string): Promise<{ skipped: string[] }> {
  let tree: ReturnType<typeof treeWriter> | undefined;
  try {
    tree = treeWriter(resolve(target));
    let whole = false;
    const parser = new Parser({ strict: true, zstd: false, onReadEntry: tree.add });
    parser.on("ignoredEntry", tree.skip).on("eof", () => (whole = true));
    parser.on("error", (error: Error) => {
      throw refusal(`is damaged (${error.message})`);
    });
    // Entries are written within this call. That holds the download back, and no two of them ever race.
    for await (const chunk of tar) if (!whole) parser.write(asBuffer(chunk));
    if (!whole) throw refusal("ends too early");
    return tree.finish();
  } catch (error) {
    throw localError(error, `write in ${target}`);
  } finally {
    tree?.discardDraft();
  }
}

function treeWriter(root: string) {
  const madeRoot = fs.mkdirSync(root, { recursive: true }) !== undefined;
  /** Known to be directories and not links. That stays true, since no entry may replace a directory. */
  const checked = new Set([root]);
  const directories = new Map<string, { mode: number; mtime?: Date }>();
  const skipped: string[] = [];
  let draft: { path: string; fd?: number } | undefined;

  function enter(directory: string): void {
    if (checked.has(directory)) return;
    enter(dirname(directory));
    const found = fs.lstatSync(directory, { throwIfNoEntry: false });
    if (!found) fs.mkdirSync(directory);
    else if (!found.isDirectory()) throw clash(directory, found.isSymbolicLink() ? "a link" : "a file", "a directory");
    checked.add(directory);
  }

  /** Where a name from the archive belongs. Every directory above that place is a real one, under the root. */
  function placeOf(name: string): string {
    const parts = name.split("/").filter((part) => part !== "" && part !== ".");
    if (name.startsWith("/") || name.includes("\0") || parts.includes("..")) {
      throw refusal(`names a path outside the directory: ${JSON.stringify(name)}`);
    }
    const path = join(root, ...parts);
    if (path !== root) enter(dirname(path));
    return path;
  }

  function startDraft(path: string): { path: string; fd?: number } {
    if (path === root || fs.lstatSync(path, { throwIfNoEntry: false })?.isDirectory()) {
      throw clash(path, "a directory", "a file or a link");
    }
    draft = { path: draftFor(path) };
    return draft;
  }

  function discardDraft(): void {
    if (draft?.fd !== undefined) fs.closeSync(draft.fd);
    if (draft) fs.rmSync(draft.path, { force: true });
    draft = undefined;
  }

  function addFile(entry: ReadEntry, path: string): void {
    const file = startDraft(path);
    const fd = fs.openSync(file.path, "wx", 0o600);
    file.fd = fd;
    entry.on("end", () => {
      fs.fchmodSync(fd, (entry.mode ?? 0o644) & KEPT_BITS);
      if (entry.mtime) fs.futimesSync(fd, new Date(), entry.mtime);
      draft = { path: file.path };
      fs.closeSync(fd);
      fs.renameSync(file.path, path);
      draft = undefined;
    });
    entry.on("data", (chunk) => fs.writeFileSync(fd, chunk));
  }

  function addLink(entry: ReadEntry, path: string): void {
    const target = entry.linkpath ?? "";
    const link = startDraft(path).path;
    if (entry.type === "SymbolicLink") {
      fs.symlinkSync(target, link);
      if (entry.mtime) fs.lutimesSync(link, new Date(), entry.mtime);
    } else {
      const original = placeOf(target);
      const found = fs.lstatSync(original, { throwIfNoEntry: false });
      // Some systems' link() follows a symbolic link, which could lead outside.
      if (found?.isSymbolicLink()) fs.symlinkSync(fs.readlinkSync(original), link);
      else if (found?.isFile()) fs.linkSync(original, link);
      else throw refusal(`links to a file that it does not hold: ${JSON.stringify(target)}`);
    }
    fs.renameSync(link, path);
    // Renaming a hard link onto another link to the same file leaves both names.
    discardDraft();
  }

  function addDirectory(entry: ReadEntry, path: string): void {
    // The caller's own directory keeps its mode.
    if (path === root && !madeRoot) return;
    enter(path);
    const mode = (entry.mode ?? 0o755) & KEPT_BITS;
    // Writable by its owner, and by nobody else, until it has been filled.
    fs.chmodSync(path, (mode & 0o755) | 0o700);
    directories.set(path, { mode, mtime: entry.mtime });
  }

  const skip = (entry: ReadEntry) => void skipped.push(entry.path);

  return {
    skip,
    discardDraft,
    add: (entry: ReadEntry): void => {
      const path = placeOf(entry.path);
      if (["File", "OldFile", "ContiguousFile"].includes(entry.type)) addFile(entry, path);
      else if (entry.type === "SymbolicLink" || entry.type === "Link") addLink(entry, path);
      else if (entry.type === "Directory") addDirectory(entry, path);
      else skip(entry);
      entry.resume();
    },
    finish() {
      // Children first: a parent's final mode may shut us out.
      for (const [path, { mode, mtime }] of [...directories].sort(([a], [b]) => b.length - a.length)) {
        if (mtime) fs.utimesSync(path, new Date(), mtime);
        fs.chmodSync(path, mode);
      }
      return { skipped };
    },
  };
}

function refusal(fault: string): BerthError {
  return new BerthError("invalid_archive", `the archive that the machine sent ${fault}`, {
    hint: "nothing was written outside the target; try again, and if it recurs, do not trust this machine",
  });
}

function clash(path: string, found: string, wanted: string): BerthError {
  return new BerthError("local_file", `cannot write ${path}: it is ${found} here, and ${wanted} in the machine`, {
    hint: "move it away, or copy to another place",
  });
}
