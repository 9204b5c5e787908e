// btrfs send streams, version 1: a header, then commands of a length, a type, a CRC-32C and attributes.
export const STREAM_HEADER = Buffer.from("btrfs-stream\0\x01\0\0\0", "latin1");
export const COMMAND_HEADER = 10;
export const COMMAND = {
  subvolume: 1,
  snapshot: 2,
  symlink: 8,
  rename: 9,
  rmdir: 12,
  write: 15,
  clone: 16,
  times: 20,
  end: 21,
};
export const ATTRIBUTE = {
  uuid: 1,
  transaction: 2,
  ctime: 9,
  mtime: 10,
  atime: 11,
  path: 15,
  pathTo: 16,
  linkPath: 17,
  sourceUuid: 20,
  sourceTransaction: 21,
  sourcePath: 22,
};

export interface Attribute {
  type: number;
  value: Buffer;
}

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let value = byte;
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0x82f63b78 : 0);
  return value;
});

/** As btrfs has it: from zero, and not inverted. */
const crc32c = (bytes: Buffer): number =>
  bytes.reduce((crc, byte) => (crc >>> 8) ^ (CRC_TABLE[(crc ^ byte) & 0xff] ?? 0), 0) >>> 0;

/** Whole commands, from a stream that starts with `header`. */
export async function* commandsIn(stream: AsyncIterable<Buffer>, header = Buffer.alloc(0)): AsyncGenerator<Buffer> {
  let rest: Buffer = Buffer.alloc(0);
  let at = header.length;
  for await (const data of stream) {
    rest = rest.length > 0 ? Buffer.concat([rest, data]) : data;
    while (rest.length >= at + COMMAND_HEADER && rest.length >= at + COMMAND_HEADER + rest.readUInt32LE(at)) {
      if (at > 0 && !header.equals(rest.subarray(0, at))) throw new Error("btrfs sent a stream that is not version 1");
      const end = at + COMMAND_HEADER + rest.readUInt32LE(at);
      yield rest.subarray(at, end);
      [rest, at] = [rest.subarray(end), 0];
    }
  }
}

export function* attributesOf(command: Buffer): Generator<Attribute> {
  for (let at = COMMAND_HEADER; at < command.length; at += 4 + command.readUInt16LE(at + 2)) {
    yield { type: command.readUInt16LE(at), value: command.subarray(at + 4, at + 4 + command.readUInt16LE(at + 2)) };
  }
}

export const typeOf = (command: Buffer): number => command.readUInt16LE(4);

export function renewChecksum(command: Buffer): void {
  command.writeUInt32LE(0, 6);
  command.writeUInt32LE(crc32c(command), 6);
}

export function makeCommand(type: number, attributes: Attribute[]): Buffer {
  const parts = attributes.flatMap((attribute) => {
    const heading = Buffer.alloc(4);
    heading.writeUInt16LE(attribute.type);
    heading.writeUInt16LE(attribute.value.length, 2);
    return [heading, attribute.value];
  });
  const command = Buffer.concat([Buffer.alloc(COMMAND_HEADER), ...parts]);
  command.writeUInt32LE(command.length - COMMAND_HEADER);
  command.writeUInt16LE(type, 4);
  renewChecksum(command);
  return command;
}
