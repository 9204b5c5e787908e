// A guest can nest directories without end, but btrfs neither sends nor receives a path of more than 4,096 bytes. So a copy
// is sent in which deep directories have been moved up, and its stream ends by moving them back, deepest first.
import { randomBytes } from "node:crypto";
import { lstat, mkdir, readdir, rename } from "node:fs/promises";
import { basename } from "node:path";
import { messageOf } from "../../lib/system-errors.ts";
import { timespecOf } from "../linux/timespec.ts";
import { setReadOnly, snapshotSubvolume } from "../storage/btrfs.ts";
import { ATTRIBUTE, attributesOf, COMMAND, makeCommand, typeOf } from "./send-commands.ts";

/** A restore puts the path of its pool in front. */
const LONGEST_PATH = 3072;
/** Two more names of 255 bytes still fit. */
const FOLD_BEYOND = 2048;
/** As btrfs says it. */
const TOO_LONG = "File name too long";

export const isTooDeep = (error: unknown): boolean => messageOf(error).includes(TOO_LONG);

/** Throws for a command that btrfs could send, but might not receive. */
export function refuseLongPaths(command: Buffer): void {
  const paths = [ATTRIBUTE.path, ATTRIBUTE.pathTo, ATTRIBUTE.sourcePath];
  // A symbolic link's target is only text.
  if (typeOf(command) !== COMMAND.symlink) paths.push(ATTRIBUTE.linkPath);
  for (const { type, value } of attributesOf(command)) {
    if (value.length > LONGEST_PATH && paths.includes(type)) throw new Error(TOO_LONG);
  }
}

/** Paths are held as Latin-1, a character to a byte, since a name need not be UTF-8. */
const bytes = (path: string): Buffer => Buffer.from(path, "latin1");
const at = (path: string) => ({ type: ATTRIBUTE.path, value: bytes(path) });

function time(type: number, nanoseconds: bigint) {
  const [seconds, fraction] = timespecOf(nanoseconds);
  const value = Buffer.alloc(12);
  value.writeBigInt64LE(seconds);
  value.writeUInt32LE(Number(fraction), 8);
  return { type, value };
}

/** Returns the commands that undo it. No link is followed, and nothing else writes to `root`. */
async function moveDeepDirectories(root: string): Promise<Buffer[]> {
  const inRoot = (path: string): Buffer => Buffer.concat([Buffer.from(`${root}/`), bytes(path)]);
  const list = (path: string) => readdir(inRoot(path), { withFileTypes: true, encoding: "buffer" });
  async function timesOf(path: string): Promise<Buffer> {
    const { atimeNs, mtimeNs, ctimeNs } = await lstat(inRoot(path), { bigint: true });
    const times = [time(ATTRIBUTE.atime, atimeNs), time(ATTRIBUTE.mtime, mtimeNs), time(ATTRIBUTE.ctime, ctimeNs)];
    return makeCommand(COMMAND.times, [at(path), ...times]);
  }

  const shelf = `folded-${randomBytes(8).toString("hex")}`;
  const undo = [await timesOf(""), makeCommand(COMMAND.rmdir, [at(shelf)])];
  const directoriesIn = async (parent: string) =>
    (await list(parent)).filter((entry) => entry.isDirectory()).map(({ name }) => ({ parent, name }));
  const waiting = await directoriesIn("");
  await mkdir(inRoot(shelf));
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    let path = `${next.parent}${next.parent && "/"}${next.name.toString("latin1")}`;
    // What stands in for a nested subvolume is empty, and cannot be moved.
    if (path.length > FOLD_BEYOND && (await list(path)).length > 0) {
      const place = `${shelf}/${undo.length}`;
      const back = makeCommand(COMMAND.rename, [at(place), { type: ATTRIBUTE.pathTo, value: bytes(path) }]);
      undo.push(await timesOf(next.parent), back);
      await rename(inRoot(path), inRoot(place));
      path = place;
    }
    for (const directory of await directoriesIn(path)) waiting.push(directory);
  }
  return undo.reverse();
}

export interface Folded {
  /** A read-only copy beside the pin, which goes when the pins do. */
  path: string;
  /** Turns the copy's stream into one that makes the original. */
  unfolding: (commands: AsyncIterable<Buffer>) => AsyncIterable<Buffer>;
}

export async function fold(pin: string): Promise<Folded> {
  const path = `${pin}.folded`;
  await snapshotSubvolume(pin, path);
  const undo = await moveDeepDirectories(path);
  await setReadOnly(path);
  return {
    path,
    async *unfolding(commands) {
      for await (const command of commands) {
        const type = typeOf(command);
        if (type === COMMAND.end) yield* undo;
        if (type !== COMMAND.subvolume && type !== COMMAND.snapshot) yield command;
        else {
          const others = [...attributesOf(command)].filter((each) => each.type !== ATTRIBUTE.path);
          yield makeCommand(type, [at(basename(pin)), ...others]);
        }
      }
    },
  };
}
