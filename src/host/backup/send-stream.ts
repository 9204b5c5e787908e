// A btrfs send stream names subvolumes by UUID, which differs at every run. Stored streams hold stand-ins instead, so
// that the same content gives the same bytes, and a restore puts in UUIDs of its own. Files' data is stored apart from the
// commands, since a change of one byte moves the bounds of every write that follows it in the file.
import { spawn } from "node:child_process";
import { lstat } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { KiB } from "../../contract/units.ts";
import { unless } from "../../lib/system-errors.ts";
import { eventually } from "../../lib/waiting.ts";
import { VM_DISK } from "../storage/disk-layout.ts";
import { markInPlace } from "../storage/in-place.ts";
import { type Chunks, createCutter } from "./chunks.ts";
import { fold, isTooDeep, refuseLongPaths } from "./deep-paths.ts";
import {
  ATTRIBUTE,
  attributesOf,
  COMMAND,
  COMMAND_HEADER,
  commandsIn,
  renewChecksum,
  STREAM_HEADER,
  typeOf,
} from "./send-commands.ts";

const BLOCK = 4 * KiB;
const RECEIVE_LAG_MS = 60_000;

export interface Uuids {
  own: Buffer;
  parent: Buffer;
}
const STAND_INS: Uuids = { own: Buffer.alloc(16, 1), parent: Buffer.alloc(16, 2) };

/** Returns a function that puts `uuids` into each command of one stream, in place of those that it came with. */
function relabelling(uuids: Uuids): (command: Buffer) => void {
  let own: Buffer | undefined;
  return (command) => {
    if (![COMMAND.subvolume, COMMAND.snapshot, COMMAND.clone].includes(typeOf(command))) return;
    for (const { type, value } of attributesOf(command)) {
      if (type === ATTRIBUTE.uuid) own = Buffer.from(value);
      if (type === ATTRIBUTE.uuid || type === ATTRIBUTE.sourceUuid)
        (own?.equals(value) ? uuids.own : uuids.parent).copy(value);
      if (type === ATTRIBUTE.transaction || type === ATTRIBUTE.sourceTransaction) value.writeBigUInt64LE(1n);
    }
    renewChecksum(command);
  };
}

function btrfs(args: string[]) {
  const child = spawn("btrfs", ["--quiet", ...args]);
  let said = "";
  child.stderr.on("data", (text: Buffer) => (said = (said + text.toString()).slice(-1000)));
  const ended = new Promise<Error | undefined>((resolve) => {
    child.on("error", resolve);
    child.on("close", (code) => resolve(code === 0 ? undefined : new Error(`btrfs ${args[0]} failed: ${said.trim()}`)));
  });
  return { child, ended };
}

export interface StoredStream {
  commandChunks: number;
  chunks: string[];
}

interface Source {
  path: string;
  parent: string | undefined;
}
type Store = (content: AsyncIterable<Buffer>) => Promise<string[]>;

const unlessTooDeep = (sending: Promise<StoredStream>): Promise<StoredStream | undefined> =>
  sending.catch((error: unknown) => (isTooDeep(error) ? undefined : Promise.reject(error)));

/** Stores a pinned subvolume, as its difference from another if one is given, however long its paths are. */
export async function send({ path, parent }: Source, store: Store): Promise<StoredStream> {
  const plain = await unlessTooDeep(sendAs({ path, parent }, store, (commands) => commands));
  if (plain) return plain;
  const folded = await fold(path);
  const difference = parent && (await unlessTooDeep(sendAs({ path: folded.path, parent }, store, folded.unfolding)));
  // A difference also names the parent's long paths, to remove them.
  return difference || sendAs({ path: folded.path, parent: undefined }, store, folded.unfolding);
}

async function sendAs(
  { path, parent }: Source,
  store: Store,
  edit: (commands: AsyncIterable<Buffer>) => AsyncIterable<Buffer>,
): Promise<StoredStream> {
  const { child, ended } = btrfs(["send", ...(parent ? ["-p", parent] : []), path]);
  const [commands, data, relabel] = [createCutter(64 * KiB), createCutter(), relabelling(STAND_INS)];
  const holdsCommands: boolean[] = [];
  const noted = (ofCommands: boolean, chunks: Buffer[]): Buffer[] => {
    holdsCommands.push(...chunks.map(() => ofCommands));
    return chunks;
  };
  async function* content(): AsyncGenerator<Buffer> {
    for await (const command of edit(commandsIn(child.stdout, STREAM_HEADER))) {
      refuseLongPaths(command);
      relabel(command);
      // A write's last attribute is its data.
      const written = typeOf(command) === COMMAND.write ? ([...attributesOf(command)].at(-1)?.value.length ?? 0) : 0;
      const kept = command.length - written;
      for (let at = kept; at < command.length; at += BLOCK)
        for (const chunk of noted(false, data.add(command.subarray(at, at + BLOCK)))) yield chunk;
      // A copy, so that the data beside it is not held too.
      const bare = Buffer.from(command.subarray(0, kept));
      bare.writeUInt32LE(kept - COMMAND_HEADER);
      for (const chunk of noted(true, commands.add(bare))) yield chunk;
    }
    const failure = await ended;
    if (failure) throw failure;
    yield* [...noted(false, data.end()), ...noted(true, commands.end())];
  }
  try {
    const ids = await store(content());
    const first = ids.filter((_, index) => holdsCommands[index]);
    return { commandChunks: first.length, chunks: [...first, ...ids.filter((_, index) => !holdsCommands[index])] };
  } finally {
    // A subvolume cannot be deleted while it is being sent.
    child.kill();
    child.stdout.destroy();
    await ended;
  }
}

async function* rejoin(stored: StoredStream, chunks: Chunks, uuids: Uuids): AsyncGenerator<Buffer> {
  const data = chunks.read(stored.chunks.slice(stored.commandChunks))[Symbol.asyncIterator]();
  const relabel = relabelling(uuids);
  let unused: Buffer = Buffer.alloc(0);
  yield STREAM_HEADER;
  for await (const command of commandsIn(chunks.read(stored.chunks.slice(0, stored.commandChunks)))) {
    relabel(command);
    const written = typeOf(command) === COMMAND.write ? command.readUInt16LE(command.length - 2) : 0;
    while (unused.length < written) {
      const next = await data.next();
      if (next.done) throw new Error("a stored subvolume has less data than its commands write");
      unused = Buffer.concat([unused, next.value]);
    }
    const whole = Buffer.concat([command, unused.subarray(0, written)]);
    whole.writeUInt32LE(whole.length - COMMAND_HEADER);
    unused = unused.subarray(written);
    yield whole;
  }
}

/** A stream carries no inode flags. So it is held between the making of a microVM's disk file and the first write to it. */
async function* markingVmDisk(stream: AsyncIterable<Buffer>, directory: string, over: AbortSignal) {
  let subvolume = "";
  for await (const command of stream) {
    yield command;
    const pathIn = (wanted: number) =>
      attributesOf(command)
        .find(({ type }) => type === wanted)
        ?.value.toString();
    const type = command === STREAM_HEADER ? undefined : typeOf(command);
    if (type === COMMAND.subvolume || type === COMMAND.snapshot) subvolume = pathIn(ATTRIBUTE.path) ?? "";
    if (type !== COMMAND.rename || pathIn(ATTRIBUTE.pathTo) !== VM_DISK) continue;
    const file = join(directory, subvolume, VM_DISK);
    // Until then, the name may be that of the parent's file.
    const isNew = async () => (await unless("ENOENT", lstat(file)))?.size === 0;
    if (await eventually(isNew, RECEIVE_LAG_MS, over)) await markInPlace(file);
  }
}

/** Makes a read-only subvolume in `directory`, under the name that it was sent with. btrfs checks each command's CRC. */
export async function receive(directory: string, stored: StoredStream, chunks: Chunks, uuids: Uuids): Promise<void> {
  const { child, ended } = btrfs(["receive", directory]);
  const over = new AbortController();
  void ended.then(() => over.abort());
  const commands = markingVmDisk(rejoin(stored, chunks, uuids), directory, over.signal);
  const [fed] = await Promise.allSettled([pipeline(commands, child.stdin)]);
  const failure = await ended;
  if (failure) throw failure;
  if (fed.status === "rejected") throw fed.reason;
}
