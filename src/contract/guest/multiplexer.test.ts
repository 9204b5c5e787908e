import { setImmediate as turn } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { bytesOf, type Channel, WINDOW_BYTES } from "./channel.ts";
import { createFrameReader, encodeFrame, FRAME_TYPES, type Frame, MAX_PAYLOAD_BYTES, ProtocolError } from "./frames.ts";
import { createMultiplexer, type Multiplexer } from "./multiplexer.ts";

const SEED = { seed: 7 };
const common = { congestion: () => undefined, onHello() {}, closeReason: (fault: unknown) => new Error(String(fault)) };

function pair(onOpen: (request: unknown, channel: Channel) => void): Multiplexer {
  const host: Multiplexer = createMultiplexer({ ...common, write: (bytes) => queueMicrotask(() => guest.feed(bytes)) });
  const guest = createMultiplexer({ ...common, onOpen, write: (bytes) => queueMicrotask(() => host.feed(bytes)) });
  return host;
}

const frame = fc
  .record({ type: fc.constantFrom(...FRAME_TYPES), channel: fc.nat(3), payload: fc.uint8Array({ maxLength: 40 }) })
  .map((it): Frame => ({ ...it, payload: Buffer.from(it.payload.subarray(0, MAX_PAYLOAD_BYTES[it.type])) }));

test("frames come out as they went in, wherever the stream is cut", async () => {
  const property = fc.property(fc.array(frame), fc.integer({ min: 1, max: 64 }), (frames, step) => {
    const seen: Frame[] = [];
    const feed = createFrameReader({ acceptsOpen: true, onFrame: (it) => seen.push(it) });
    const stream = Buffer.concat(frames.map(encodeFrame));
    for (let at = 0; at < stream.length; at += step) feed(stream.subarray(at, at + step));
    expect(seen).toEqual(frames);
  });
  await fc.assert(property, SEED);
});

test("whatever follows a greeting is either taken or a ProtocolError", async () => {
  const hello = encodeFrame({ type: "hello", channel: 0, payload: Buffer.from('{"version":1}') });
  const piece = fc.oneof({ weight: 5, arbitrary: frame.map(encodeFrame) }, { weight: 1, arbitrary: fc.uint8Array() });
  const property = fc.property(fc.array(piece), (pieces) => {
    const host = createMultiplexer({ ...common, write() {} });
    host.open("call");
    try {
      for (const bytes of [hello, ...pieces]) host.feed(bytes);
    } catch (error) {
      expect(error).toBeInstanceOf(ProtocolError);
    }
  });
  await fc.assert(property, { ...SEED, numRuns: 1000 });
});

test("a stalled channel holds one window, and stops no other", async () => {
  const sent = { stalled: 0, read: 0 };
  const host = pair((name, channel) => {
    void (async () => {
      for (let pieces = 0; pieces < 64; pieces++) {
        await channel.write(Buffer.alloc(1 << 16));
        sent[name as keyof typeof sent] += 1 << 16;
      }
      channel.end();
    })();
  });
  const sizeOf = async (channel: Channel) => Buffer.concat(await Array.fromAsync(bytesOf(channel))).length;
  const stalled = host.open("stalled");
  expect(await sizeOf(host.open("read"))).toBe(4 << 20);
  expect(sent.stalled).toBeLessThanOrEqual(WINDOW_BYTES);
  expect(await sizeOf(stalled)).toBe(4 << 20);
});

test("what was sent before a failure arrives, and a cut stream never looks whole", async () => {
  const host = pair((whole, channel) => {
    void channel.send("last").then(() => (whole ? channel.end() : channel.close(new Error("over"), "broke")));
  });
  const [failed, dropped] = [host.open(false), host.open(true)];
  await turn();
  expect(await failed.receive()).toEqual({ type: "message", value: "last" });
  await expect(failed.receive()).rejects.toThrow("broke");
  dropped.close(new Error("aborted"));
  await expect(dropped.receive()).rejects.toThrow("aborted");
});
