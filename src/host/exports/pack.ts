// Writes a read-only image or snapshot as records. It follows no link, and opens only regular files and directories.
import { type BigIntStats, readlinkSync } from "node:fs";
import { BerthError } from "../../contract/errors.ts";
import * as files from "../diff/walker/files.ts";
import type { Packable } from "../diff/walker/jobs.ts";
import type { Output } from "../diff/walker/pipes.ts";
import { RANGE_SIZE } from "../linux/id-ranges.ts";
import { timespecOf } from "../linux/timespec.ts";
import {
  costOfRecord,
  costOfRun,
  deviceAt,
  MAX_RECORD_BYTES,
  mayCarry,
  optionalRootsOf,
  type Root,
  rootsOf,
  TreeRecord,
} from "./records.ts";

interface Sink {
  record(json: Buffer): void;
  /** The parts of a file that are not holes. */
  data(fd: number, runs: Iterable<{ start: number; end: number }>, size: number): void;
}

function cannotCarry(path: string, why: string): BerthError {
  return new BerthError("unsupported", `cannot export ${files.quoted(path)}: ${why}`, {
    hint: "remove it from the machine, or from its image",
  });
}

function* runsOf(fd: number, size: number): Generator<{ start: number; end: number }> {
  for (let end = 0; end < size; ) {
    const start = files.nextData(fd, end);
    if (start >= size) return;
    end = files.nextHole(fd, start);
    yield { start, end };
  }
}

/** What the overlay makes as the host's root, such as a whiteout, has the id just past the machine's range. */
const ownId = (id: bigint): number => (id === BigInt(RANGE_SIZE) ? 0 : Number(id));

function timeOf({ mtimeNs }: BigIntStats): [number, number] {
  const [seconds, nanoseconds] = timespecOf(mtimeNs);
  return [Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, Number(seconds))), Number(nanoseconds)];
}

function walk(source: Packable, sink: Sink): void {
  const linked = new Map<bigint, number>();

  function visit(layer: Root["layer"], at: string, name: string, path: string, depth: number): void {
    const emit = (record: TreeRecord): void => {
      const json = Buffer.from(JSON.stringify(record));
      if (json.length > MAX_RECORD_BYTES) throw cannotCarry(path, "its extended attributes are too large");
      if (source.whole && !TreeRecord.safeParse(record).success) throw cannotCarry(path, "it could not be made again");
      sink.record(json);
    };
    const stats = files.look(at);
    if (!stats) throw new Error(`${files.quoted(path)} vanished while it was read`);
    const directory = stats.isDirectory();
    // The overlay links all its whiteouts to one, which means nothing.
    const hasLinks = stats.nlink > 1n && !directory && !files.isWhiteout(stats);
    const to = linked.get(stats.ino);
    if (to !== undefined) return emit({ type: "link", name, to });
    if (hasLinks) linked.set(stats.ino, linked.size);

    const all = files.attributesOf(at);
    // The rest are the overlay's notes on this host's inodes, which it makes again as it needs them.
    const kept = all.filter(([key, value]) => mayCarry(key, value, { layer, directory }));
    if (layer === "image" && kept.length < all.length)
      throw cannotCarry(path, "it has an attribute that no import accepts");
    const inode = {
      name,
      mode: Number(stats.mode & 0o7777n),
      uid: ownId(stats.uid),
      gid: ownId(stats.gid),
      mtime: timeOf(stats),
      attributes: kept.map(([key, value]): [string, string] => [key, value.toString("base64")]),
      ...(hasLinks && { linked: true as const }),
    };

    if (directory) {
      files.checkDepth(depth, path);
      emit({ type: "directory", ...inode });
      using held = files.holdDirectory(at);
      for (const child of files.namesIn(held.path))
        visit(layer, `${held.path}/${child}`, child, `${path}/${child}`, depth + 1);
      emit({ type: "end" });
    } else if (stats.isFile()) {
      const size = Number(stats.size);
      if (!Number.isSafeInteger(size)) throw cannotCarry(path, "it is longer than 8 PiB");
      emit({ type: "file", ...inode, size });
      using file = files.holdFile(at);
      sink.data(file.fd, runsOf(file.fd, size), size);
    } else if (stats.isSymbolicLink())
      emit({ type: "symlink", ...inode, target: readlinkSync(files.raw(at), "latin1") });
    else if (stats.isFIFO()) emit({ type: "fifo", ...inode });
    else if (stats.isSocket()) emit({ type: "socket", ...inode });
    else if (files.isWhiteout(stats) && layer !== "image") emit({ type: "whiteout", ...inode });
    else if (stats.isCharacterDevice() && Number(stats.rdev) === deviceAt(path)) emit({ type: "device", ...inode });
    else throw cannotCarry(path, "it is a device");
  }

  const roots = [
    ...optionalRootsOf(source).filter(({ path }) => files.look(files.fromUnicode(path))),
    ...rootsOf(source),
  ];
  for (const { layer, path, name } of roots) visit(layer, files.fromUnicode(path), name, name, 0);
}

const header = Buffer.alloc(16);

export function writeRecord(output: Output, json: Buffer): void {
  output.write(header.subarray(0, header.writeUInt32BE(json.length)));
  output.write(json);
}

/** Its bytes follow. An empty run ends a file. */
export function announceRun(output: Output, start: number, length: number): void {
  header.writeBigUInt64BE(BigInt(start), 0);
  header.writeBigUInt64BE(BigInt(length), 8);
  output.write(header);
}

export function packTrees(source: Packable, output: Output): void {
  walk(source, {
    record: (json) => writeRecord(output, json),
    data(fd, runs) {
      for (const { start, end } of runs) {
        announceRun(output, start, end - start);
        for (const piece of files.piecesOf(fd, start, end)) output.write(piece);
      }
      announceRun(output, 0, 0);
    },
  });
}

/** What unpacking will count. It reads no file's data. */
export function measureTrees(source: Packable): number {
  let total = 0;
  walk(source, {
    record(json) {
      total += costOfRecord(json.length);
    },
    data(_fd, runs, size) {
      for (const run of runs) total += costOfRun(run, size);
    },
  });
  return total;
}
