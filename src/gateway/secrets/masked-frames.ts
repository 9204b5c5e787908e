import { Transform } from "node:stream";
import { createMasker, type Needle } from "./masker.ts";

const MAX_WAITING_FRAMES = 4096;

/** The size of the WebSocket frame header that `bytes` begins with, as far as that can be told yet. */
function headerSize(bytes: Buffer): number {
  const length = (bytes[1] ?? 0) & 0x7f;
  return length === 127 ? 10 : length === 126 ? 4 : 2;
}

function payloadSize(header: Buffer): number {
  // A server's frames are never masked, and with no extension agreed none is compressed.
  if (((header[0] ?? 0) & 0x70) !== 0 || ((header[1] ?? 0) & 0x80) !== 0) throw new Error("unreadable WebSocket frame");
  if (header.length === 10) return Number(header.readBigUInt64BE(2));
  return header.length === 4 ? header.readUInt16BE(2) : header.readUInt8(1);
}

/**
 * Masks secrets in a server's WebSocket messages, also across fragments. Frames keep their sizes and their order,
 * and the end of a message is never held back.
 */
export function maskedFrames(needles: readonly Needle[]): Transform {
  const lane = () => ({ masker: createMasker(needles, true), ready: Buffer.alloc(0) });
  // Control frames may come between the fragments of a message.
  const [messages, control] = [lane(), lane()];
  const frames: { header?: Buffer | undefined; unsent: number; lane: typeof messages }[] = [];
  let header = Buffer.alloc(0);
  let reading: { left: number; isFinal: boolean; lane: typeof messages } | undefined;

  function read(input: Buffer): Buffer {
    let rest = input;
    if (!reading) {
      const wanted = headerSize(header) - header.length;
      header = Buffer.concat([header, rest.subarray(0, wanted)]);
      rest = rest.subarray(wanted);
      if (header.length < headerSize(header)) return rest;
      const first = header.readUInt8(0);
      reading = { left: payloadSize(header), isFinal: first >= 0x80, lane: first & 0x08 ? control : messages };
      frames.push({ header, unsent: reading.left, lane: reading.lane });
      header = Buffer.alloc(0);
    }
    const payload = rest.subarray(0, reading.left);
    const { masker, ready } = reading.lane;
    reading.left -= payload.length;
    const parts = [ready, masker.push(payload)];
    if (reading.left === 0 && reading.isFinal) parts.push(masker.end());
    reading.lane.ready = Buffer.concat(parts);
    if (reading.left === 0) reading = undefined;
    return rest.subarray(payload.length);
  }

  function takeReady(out: Buffer[]): void {
    for (let frame = frames[0]; frame; frame = frames[0]) {
      const payload = frame.lane.ready.subarray(0, frame.unsent);
      out.push(...(frame.header ? [frame.header] : []), payload);
      frame.header = undefined;
      frame.lane.ready = frame.lane.ready.subarray(payload.length);
      frame.unsent -= payload.length;
      if (frame.unsent > 0) return;
      frames.shift();
    }
  }

  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const out: Buffer[] = [];
      try {
        for (let rest = chunk; rest.length > 0; takeReady(out)) rest = read(rest);
        if (frames.length > MAX_WAITING_FRAMES) throw new Error("too many frames wait behind a fragment");
      } catch (error) {
        return done(error as Error);
      }
      done(null, Buffer.concat(out));
    },
  });
}
