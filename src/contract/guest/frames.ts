// The bytes between the host and a guest agent. docs/guest-agent.md describes them.
import { KiB, MiB } from "../units.ts";

/** Raised when a frame or a call changes its meaning. A new call needs none: an old agent answers `unsupported`. */
export const PROTOCOL_VERSION = 1;

/** A frame's type on the wire is its place in this list. */
export const FRAME_TYPES = ["hello", "open", "message", "bytes", "errorBytes", "end", "credit", "close"] as const;
export type FrameType = (typeof FRAME_TYPES)[number];

/** The type (1 byte), the channel (4) and the payload's length (4), big-endian. */
const HEADER_BYTES = 9;

export const MAX_PAYLOAD_BYTES: Record<FrameType, number> = {
  hello: 1 * KiB,
  // Room for the longest command line, and for the files of `configure`.
  open: 16 * MiB,
  message: 512 * KiB,
  bytes: 128 * KiB,
  errorBytes: 128 * KiB,
  end: 0,
  credit: 4,
  close: 64 * KiB,
};

export interface Frame {
  type: FrameType;
  channel: number;
  payload: Uint8Array;
}

/** The other side broke the protocol, and nothing more from it can be believed. */
export class ProtocolError extends Error {
  override name = "ProtocolError";
}

export function encodeFrame({ type, channel, payload }: Frame): Uint8Array {
  const bytes = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  bytes.writeUInt8(FRAME_TYPES.indexOf(type), 0);
  bytes.writeUInt32BE(channel, 1);
  bytes.writeUInt32BE(payload.length, 5);
  bytes.set(payload, HEADER_BYTES);
  return bytes;
}

/**
 * Returns a function that takes the stream in pieces of any size. It judges a header before it allocates anything.
 * Payloads are copies, so the caller may reuse its buffer, and a small payload keeps no large piece alive.
 */
export function createFrameReader(options: {
  acceptsOpen: boolean;
  onFrame(frame: Frame): void;
}): (piece: Uint8Array) => void {
  const header = Buffer.alloc(HEADER_BYTES);
  let frame: Frame | undefined;
  let filled = 0;

  function begin(): Frame {
    const type = FRAME_TYPES[header.readUInt8(0)];
    if (!type || (type === "open" && !options.acceptsOpen)) throw new ProtocolError(`a frame of type ${header[0]}`);
    const length = header.readUInt32BE(5);
    if (length > MAX_PAYLOAD_BYTES[type]) throw new ProtocolError(`a ${type} frame of ${length} bytes`);
    return { type, channel: header.readUInt32BE(1), payload: Buffer.allocUnsafeSlow(length) };
  }

  return (piece) => {
    for (let at = 0; ; ) {
      const target = frame?.payload ?? header;
      const taken = piece.subarray(at, at + target.length - filled);
      target.set(taken, filled);
      at += taken.length;
      filled += taken.length;
      if (filled < target.length) return;
      filled = 0;
      const complete = frame;
      frame = complete ? undefined : begin();
      if (complete) options.onFrame(complete);
    }
  };
}

export function encodeJson(value: unknown): Uint8Array {
  return Buffer.from(JSON.stringify(value ?? null));
}

export function decodeJson(payload: Uint8Array): unknown {
  try {
    return JSON.parse(Buffer.from(payload.buffer, payload.byteOffset, payload.length).toString());
  } catch (cause) {
    throw new ProtocolError("a frame that is not JSON", { cause });
  }
}
