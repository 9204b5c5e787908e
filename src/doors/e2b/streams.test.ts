import { buffer } from "node:stream/consumers";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { envelope, openEnvelopes } from "./envelopes.ts";
import { filesIn } from "./multipart.ts";

const RUNS = { seed: 12, numRuns: 60 };
const step = fc.integer({ min: 1, max: 300 });

async function* inPieces(bytes: Uint8Array, size: number) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

test("envelopes come out as they went in, however they are split, and never in part", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.string({ unit: "grapheme" }), { minLength: 1 }), step, async (values, size) => {
      const bytes = Buffer.concat(values.map((value) => envelope("message", value)));
      const open = (source) => Array.fromAsync(openEnvelopes(inPieces(source, size), 1000), (text) => JSON.parse(text));
      expect(await open(bytes)).toEqual(values);
      await expect(open(bytes.subarray(0, -1))).rejects.toThrow(/middle of a message/);
    }),
    RUNS,
  );
  await expect(openEnvelopes(inPieces(Buffer.of(0, 255, 0, 0, 0), 5), 1000).next()).rejects.toThrow(/more than/);
});

test("a form's files come out whole, and one that is cut short fails", async () => {
  const file = fc.tuple(fc.stringMatching(/^[a-zé "/;=]{1,20}$/), fc.uint8Array({ minLength: 1, maxLength: 500 }));
  await fc.assert(
    fc.asyncProperty(fc.array(file, { minLength: 1, maxLength: 6 }), step, async (files, size) => {
      const form = new FormData();
      for (const [name, content] of files) form.append("file", new Blob([content]), name);
      const encoded = new Response(form);
      const [headers, bytes] = [Object.fromEntries(encoded.headers), await encoded.bytes()];
      const read = (source) =>
        Array.fromAsync(filesIn(inPieces(source, size), headers), async ({ filename, content }) => [
          filename,
          new Uint8Array(await buffer(content)),
        ]);
      expect(await read(bytes)).toEqual(files);
      await expect(read(bytes.subarray(0, -10))).rejects.toThrow(/malformed or cut short/);
    }),
    RUNS,
  );
});
