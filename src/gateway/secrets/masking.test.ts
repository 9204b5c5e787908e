import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { maskedFrames } from "./masked-frames.ts";
import { createMasker, maskWhole, needlesFor } from "./masker.ts";
import { swapPlaceholders } from "./swap.ts";

const SEEDED = { seed: 4, numRuns: 1000 };
// It overlaps itself, which is what trips a search that keeps state.
const secret = { name: "s", value: "ababab/cab$&abab", placeholder: "PLACEHOLDER" };
const PADDED = "PLACEHOLDER*****";
const needles = needlesFor(secret);
const texts = fc.string({ unit: fc.constantFrom(secret.value, secret.value.slice(0, 9), "ab", "a", " ") });
const sizes = fc.array(fc.integer({ min: 1, max: 20 }), { minLength: 1 });

function split(bytes: Buffer, lengths: number[]): Buffer[] {
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1)!.length) {
    chunks.push(bytes.subarray(at, at + lengths[chunks.length % lengths.length]!));
  }
  return chunks;
}

test("masking a stream is replacing in the whole, wherever the chunks end", async () => {
  await fc.assert(
    fc.property(texts, sizes, fc.boolean(), (text, lengths, keepLength) => {
      const masker = createMasker(needles, keepLength);
      const out = [...split(Buffer.from(text), lengths).map((chunk) => masker.push(chunk)), masker.end()];
      expect(out.join("")).toBe(text.replaceAll(secret.value, keepLength ? PADDED : secret.placeholder));
    }),
    SEEDED,
  );
});

test("a pause after every chunk shows at most a quarter of a secret, and loses nothing else", async () => {
  await fc.assert(
    fc.property(texts, sizes, (text, lengths) => {
      const masker = createMasker(needles, true);
      const out = split(Buffer.from(text), lengths).flatMap((chunk) => [masker.push(chunk), masker.release()]);
      const masked = [...out, masker.end()].join("");
      expect(masked).toHaveLength(text.length);
      expect(masked.replace(/....EHOLDER\*{5}/g, PADDED)).toBe(text.replaceAll(secret.value, PADDED));
    }),
    SEEDED,
  );
});

test("a secret is masked in JSON, in a URL and anywhere inside base64", () => {
  const mask = (text: string) => maskWhole(Buffer.from(text), needles).toString();
  expect(mask(`${secret.value.replace("/", "\\/")} ${encodeURIComponent(secret.value)}`)).toBe(
    "PLACEHOLDER PLACEHOLDER",
  );
  for (const user of ["a:", "ab:", "abc:"]) {
    expect(Buffer.from(mask(btoa(user + secret.value)), "base64").toString("latin1")).not.toContain("/cab");
  }
});

function frame(first: number, payload: Buffer): Buffer {
  const length = payload.length < 126 ? [payload.length] : [126, payload.length >> 8, payload.length & 0xff];
  return Buffer.concat([Buffer.from([first, ...length]), payload]);
}

test("WebSocket frames keep their sizes while a secret across fragments and pings is masked", async () => {
  const message = (text: string, lengths: number[]) =>
    Buffer.concat([
      ...split(Buffer.from(text), lengths).flatMap((part, i) => [
        frame(i === 0 ? 1 : 0, part),
        frame(0x89, Buffer.from("ab")),
      ]),
      frame(0x80, Buffer.alloc(0)),
      frame(0x81, Buffer.from(text)),
    ]);
  await fc.assert(
    fc.asyncProperty(texts, sizes, sizes, async (text, fragments, chunks) => {
      const masked = await buffer(Readable.from(split(message(text, fragments), chunks)).pipe(maskedFrames(needles)));
      expect(masked.toString("hex")).toBe(message(text.replaceAll(secret.value, PADDED), fragments).toString("hex"));
    }),
    { ...SEEDED, numRuns: 300 },
  );
});

test("garbage in place of frames is passed on or refused, and never grows", async () => {
  await fc.assert(
    fc.asyncProperty(fc.uint8Array({ maxLength: 40 }), async (bytes) => {
      const result = await buffer(maskedFrames(needles).end(bytes)).catch((error: Error) => error.message);
      if (typeof result === "string") expect(result).toBe("unreadable WebSocket frame");
      else expect([...result]).toEqual([...bytes.subarray(0, result.length)]);
    }),
    SEEDED,
  );
});

test("a placeholder that begins another does not take its place", () => {
  const longer = { name: "t", value: "other", placeholder: "PLACEHOLDER2" };
  expect(swapPlaceholders([["X", "PLACEHOLDER2 PLACEHOLDER"]], [secret, longer])).toMatchObject({
    headers: [["X", `other ${secret.value}`]],
    used: ["t", "s"],
  });
});
