// Tells real traffic from what only holds a connection open, so that a forgotten tab lets its machine sleep.
import type { IsTraffic } from "../ports/upgraded.ts";

const OPCODE = { text: 1, firstControl: 8 };
/** Browsers cannot send ping frames, so Vite's client sends this text instead. */
const VITE_PING = Buffer.from('{"type":"ping"}');

/** The sizes of the frame at the start of `bytes` (RFC 6455, section 5.2), once its whole header is there. */
function measure(bytes: Buffer): { header: number; payload: number; masked: boolean } | undefined {
  if (bytes.length < 2) return undefined;
  const masked = bytes.readUInt8(1) >= 0x80;
  const short = bytes.readUInt8(1) & 0x7f;
  const header = 2 + (short === 127 ? 8 : short === 126 ? 2 : 0) + (masked ? 4 : 0);
  if (bytes.length < header) return undefined;
  const payload = short === 127 ? Number(bytes.readBigUInt64BE(2)) : short === 126 ? bytes.readUInt16BE(2) : short;
  return { header, payload, masked };
}

/** For one direction of one WebSocket. It only watches, and holds no more than a few bytes. */
export function webSocketTraffic(): IsTraffic {
  let held: Buffer = Buffer.alloc(0);
  let left = 0;
  let inMessage = false;

  return (piece) => {
    let bytes = held.length > 0 ? Buffer.concat([held, piece]) : piece;
    let traffic = false;
    for (;;) {
      const skipped = Math.min(left, bytes.length);
      traffic ||= inMessage && skipped > 0;
      left -= skipped;
      bytes = bytes.subarray(skipped);
      const frame = measure(bytes);
      if (!frame) break;
      const { header, payload, masked } = frame;
      const opcode = bytes.readUInt8(0) & 0x0f;
      const mayBePing = opcode === OPCODE.text && payload === VITE_PING.length;
      if (mayBePing && bytes.length < header + payload) break;
      const unmasked = (at: number): number =>
        bytes.readUInt8(header + at) ^ (masked ? bytes.readUInt8(header - 4 + (at % 4)) : 0);
      inMessage = opcode < OPCODE.firstControl && !(mayBePing && VITE_PING.every((byte, at) => byte === unmasked(at)));
      left = header + payload;
    }
    held = Buffer.from(bytes);
    return traffic;
  };
}

/** In server-sent events, a line that starts with a colon is a comment. */
export const eventStreamTraffic: IsTraffic = (piece) => /^[^:\r\n]/m.test(piece.toString("latin1"));
