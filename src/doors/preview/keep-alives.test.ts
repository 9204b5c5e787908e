import * as fc from "fast-check";
import { expect, test } from "vitest";
import { eventStreamTraffic, webSocketTraffic } from "./keep-alives.ts";

function frame(opcode: number, payload: Buffer, masked: boolean): Buffer {
  const { length } = payload;
  const long = Buffer.alloc(length < 126 ? 0 : length < 65_536 ? 2 : 8);
  if (long.length > 0) long.writeUIntBE(length, Math.max(0, long.length - 4), Math.min(4, long.length));
  const size = long.length === 0 ? length : long.length === 2 ? 126 : 127;
  const mask = masked ? [1, 2, 3, 4] : [];
  const body = payload.map((byte, at) => byte ^ (mask[at % 4] ?? 0));
  return Buffer.concat([Buffer.of(0x80 | opcode, (masked ? 0x80 : 0) | size), long, Buffer.from(mask), body]);
}

const keepAlive = fc.constantFrom<[number, Buffer]>(
  [9, Buffer.of()],
  [10, Buffer.of(1, 5)],
  [1, Buffer.from('{"type":"ping"}')],
);
const message = fc
  .tuple(fc.constantFrom(0, 1, 2), fc.constantFrom(1, 15, 125, 126, 70_000))
  .map(([opcode, size]): [number, Buffer] => [opcode, Buffer.alloc(size, 9)]);

test("messages count and keep-alives do not, however the frames are cut into pieces", async () => {
  const frames = fc.array(
    fc.oneof(
      keepAlive.map((parts) => ({ parts, real: false })),
      message.map((parts) => ({ parts, real: true })),
    ),
  );
  await fc.assert(
    fc.property(frames, fc.boolean(), fc.nat(20), (sent, masked, cut) => {
      const isTraffic = webSocketTraffic();
      for (const { parts, real } of sent) {
        const bytes = frame(...parts, masked);
        expect([bytes.subarray(0, cut), bytes.subarray(cut)].map(isTraffic).includes(true)).toBe(real);
      }
    }),
    { seed: 1, numRuns: 100 },
  );
});

test("a comment in an event stream does not count", () => {
  expect([": hi\n\n", ":\r\n\r\n", ": hi\ndata: 1\n\n"].map((text) => eventStreamTraffic(Buffer.from(text)))).toEqual([
    false,
    false,
    true,
  ]);
});
