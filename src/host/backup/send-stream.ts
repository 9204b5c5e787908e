// btrfs send streams, version 1: a header, then commands of a length, a type, a CRC-32C and attributes.
// A stream names subvolumes by UUID, which differs at every run. Stored streams hold stand-ins instead, so that the same
// content gives the same bytes, and a restore puts in UUIDs of its own.
import { spawn } from "node:child_process";
import { pipeline } from "node:stream/promises";
import { allEnded } from "../../lib/waiting.ts";
import type { Piece } from "./chunks.ts";

const STREAM_HEADER = Buffer.from("btrfs-stream\0\x01\0\0\0", "latin1");
const COMMAND_HEADER = 10;
const COMMAND = { subvolume: 1, snapshot: 2, clone: 16 };
const ATTRIBUTE = { uuid: 1, transaction: 2, sourceUuid: 20, sourceTransaction: 21 };

export interface Uuids {
  own: Buffer;
  parent: Buffer;
}
const STAND_INS: Uuids = { own: Buffer.alloc(16, 1), parent: Buffer.alloc(16, 2) };

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let value = byte;
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0x82f63b78 : 0);
  return value;
});

/** As btrfs has it: from zero, and not inverted. */
const crc32c = (bytes: Buffer): number =>
  bytes.reduce((crc, byte) => (crc >>> 8) ^ (CRC_TABLE[(crc ^ byte) & 0xff] ?? 0), 0) >>> 0;

/** The stream's header and commands, one by one, with `uuids` in place of those that it came with. */
async function* relabel(stream: AsyncIterable<Buffer>, uuids: Uuids): AsyncGenerator<Piece> {
  let own: Buffer | undefined;
  function rewrite(command: Buffer): void {
    for (let at = COMMAND_HEADER; at < command.length; at += 4 + command.readUInt16LE(at + 2)) {
      const type = command.readUInt16LE(at);
      const value = command.subarray(at + 4, at + 4 + command.readUInt16LE(at + 2));
      if (type === ATTRIBUTE.uuid) own = Buffer.from(value);
      if (type === ATTRIBUTE.uuid || type === ATTRIBUTE.sourceUuid)
        (own?.equals(value) ? uuids.own : uuids.parent).copy(value);
      if (type === ATTRIBUTE.transaction || type === ATTRIBUTE.sourceTransaction) value.writeBigUInt64LE(1n);
    }
    command.writeUInt32LE(0, 6);
    command.writeUInt32LE(crc32c(command), 6);
  }

  let rest: Buffer = Buffer.alloc(0);
  let begun = false;
  for await (const data of stream) {
    rest = rest.length > 0 ? Buffer.concat([rest, data]) : data;
    if (!begun) {
      if (rest.length < STREAM_HEADER.length) continue;
      if (!STREAM_HEADER.equals(rest.subarray(0, STREAM_HEADER.length))) throw new Error("not a version 1 send stream");
      yield { bytes: STREAM_HEADER, hash: 0xffffffff };
      [rest, begun] = [rest.subarray(STREAM_HEADER.length), true];
    }
    while (rest.length >= COMMAND_HEADER && rest.length >= COMMAND_HEADER + rest.readUInt32LE(0)) {
      const command = rest.subarray(0, COMMAND_HEADER + rest.readUInt32LE(0));
      rest = rest.subarray(command.length);
      if (Object.values(COMMAND).includes(command.readUInt16LE(4))) rewrite(command);
      yield { bytes: command, hash: command.readUInt32LE(6) };
    }
  }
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

/** Both are read-only subvolumes. */
export async function* send(path: string, parent: string | undefined): AsyncGenerator<Piece> {
  const { child, ended } = btrfs(["send", ...(parent ? ["-p", parent] : []), path]);
  try {
    yield* relabel(child.stdout, STAND_INS);
    const failure = await ended;
    if (failure) throw failure;
  } finally {
    // A subvolume cannot be deleted while it is being sent.
    child.kill();
    await ended;
  }
}

/** Makes a read-only subvolume in `directory`, under the name that it was sent with. */
export async function receive(directory: string, stored: AsyncIterable<Buffer>, uuids: Uuids): Promise<void> {
  const { child, ended } = btrfs(["receive", directory]);
  async function* content(): AsyncGenerator<Buffer> {
    for await (const piece of relabel(stored, uuids)) yield piece.bytes;
  }
  const [[fed], failure] = await allEnded([Promise.allSettled([pipeline(content(), child.stdin)]), ended]);
  if (failure) throw failure;
  if (fed.status === "rejected") throw fed.reason;
}
