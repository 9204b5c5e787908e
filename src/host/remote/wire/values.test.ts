import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ProtocolError } from "../../../contract/guest/frames.ts";
import { decodeValue, encodeValue } from "./values.ts";

const key = fc.oneof(fc.constantFrom("$", "__proto__", "a"), fc.string());
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { depthSize: "small" },
    fc.constantFrom(undefined, null, true, Number.NaN, Number.POSITIVE_INFINITY, ["bytes", 1]),
    fc.integer(),
    fc.string({ unit: "binary" }),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc.array(tie("value"), { maxLength: 4 }),
    fc.array(fc.tuple(key, tie("value")), { maxLength: 4 }).map(Object.fromEntries),
  ),
}));

test("any plain value arrives as it left, whatever its keys", async () => {
  const property = fc.asyncProperty(value, async (sent) => {
    expect(decodeValue(encodeValue(sent))).toStrictEqual(sent);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("damaged bytes give a value or a ProtocolError, and nothing else", async () => {
  const property = fc.asyncProperty(value, fc.nat(), fc.nat(255), fc.nat(3), async (sent, at, byte, cut) => {
    const bytes = encodeValue(sent);
    bytes[at % bytes.length] = byte;
    const [decoded] = await Promise.allSettled([Promise.try(decodeValue, bytes.subarray(0, bytes.length - cut))]);
    expect(decoded.status === "fulfilled" || decoded.reason instanceof ProtocolError).toBe(true);
  });
  await fc.assert(property, { seed: 2, numRuns: 300 });
});

test("what would arrive as something else is refused", () => {
  for (const thing of [new Map(), new Date(), () => 1]) expect(() => encodeValue({ thing })).toThrow("cannot cross");
});
