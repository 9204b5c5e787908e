import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createRfbGate } from "./rfb-gate.ts";

const SEEDED = { seed: 5900, numRuns: 300 };
const HELLO = Buffer.from("RFB 003.008\n\x01\x01");
const NOTHING = Buffer.alloc(0);

const bytes = (length: number) => fc.uint8Array({ minLength: length, maxLength: length });
const join = (...parts: (Uint8Array | number[])[]) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const int32 = (value: number) => [24, 16, 8, 0].map((shift) => (value >> shift) & 255);
const fixed = (head: number[], rest: number) => bytes(rest).map((body) => join(head, body));
const payload = fc.uint8Array({ maxLength: 64 });

const looking = fc.oneof(
  fixed([0], 19),
  fixed([3], 9),
  fixed([150], 9),
  payload.map((body) => join([248, 0, 0, 0, 0, 0, 0, 0, body.length], body)),
  fc.subarray([7, 16, -239]).map((all) => join([2, 0, 0, all.length], all.flatMap(int32))),
);
const input = fc.oneof(
  fixed([4], 7),
  fixed([5], 5),
  fixed([255, 0], 10),
  fixed([251, 0, 4, 0, 3, 0, 2, 0], 32),
  fc.tuple(payload, fc.constantFrom(1, -1)).map(([body, sign]) => join([6, 0, 0, 0], int32(sign * body.length), body)),
);
const messages = fc.array(
  fc.oneof(
    looking.map((message) => ({ message, isInput: false })),
    input.map((message) => ({ message, isInput: true })),
  ),
);
const cuts = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

function through(stream: Buffer, sizes: number[], driving: boolean): Buffer {
  const gate = createRfbGate();
  const passed = [];
  for (let at = 0, i = 0; at < stream.length; i++)
    passed.push(gate.pass(stream.subarray(at, (at += sizes[i % sizes.length]!)), driving));
  return Buffer.concat(passed);
}

function opened() {
  const gate = createRfbGate();
  gate.pass(HELLO, false);
  return gate;
}

test("however the stream is cut, a driver's messages all pass, and of a watcher's all but input", async () => {
  await fc.assert(
    fc.property(messages, cuts, fc.boolean(), (sent, sizes, driving) => {
      const stream = (all: typeof sent) => join(HELLO, ...all.map(({ message }) => message));
      expect(through(stream(sent), sizes, driving)).toEqual(stream(sent.filter(({ isInput }) => driving || !isInput)));
    }),
    SEEDED,
  );
});

test("input that is begun with control and finished without it is dropped whole", async () => {
  await fc.assert(
    fc.property(input, fc.nat(), (message, random) => {
      const [gate, at] = [opened(), random % message.length];
      expect(join(gate.pass(message.subarray(0, at), true), gate.pass(message.subarray(at), false))).toEqual(NOTHING);
    }),
    SEEDED,
  );
});

test("keys and buttons that are down when control ends are let go, once", () => {
  const gate = opened();
  const key = (down: number, keysym: number) => [4, down, 0, 0, ...int32(keysym)];
  gate.pass(join(key(1, 0xffe1), key(1, 97), key(0, 97), [5, 1, 0, 9, 0, 9]), true);
  expect(gate.pass(NOTHING, false)).toEqual(join(key(0, 0xffe1), [5, 0, 0, 9, 0, 9]));
  expect(gate.pass(NOTHING, false)).toEqual(NOTHING);
});

test("a client cannot have the screen to itself, or agree on longer pointer messages", () => {
  expect(createRfbGate().pass(Buffer.from("RFB 003.008\n\x01\x00"), false)).toEqual(HELLO);
  expect(opened().pass(join([2, 0, 0, 2], int32(-316), int32(7)), true)).toEqual(join([2, 0, 0, 1], int32(7)));
});

test("what is not known ends the connection", () => {
  const known = [0, 2, 3, 4, 5, 6, 150, 248, 251, 255];
  const unknown = Array.from({ length: 256 }, (_, type) => [type]).filter(([type]) => !known.includes(type!));
  const tooLong = [int32(2 ** 20 + 1), int32(-(2 ** 31))].map((length) => [6, 0, 0, 0, ...length]);
  for (const message of [...unknown, ...tooLong, [255, 1, ...Array(10).fill(0)], [248, ...Array(7).fill(0), 65]])
    expect(() => opened().pass(join(message), true), String(message)).toThrow("this VNC client sent");
  for (const hello of ["RFB 003.003\n", "RFB 003.008\n\x13"])
    expect(() => createRfbGate().pass(Buffer.from(hello), true)).toThrow("this VNC client sent");
});
