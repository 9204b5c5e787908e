import * as fc from "fast-check";
import { expect, test } from "vitest";
import { CLOSED_MARK, escapeData, openMark, readLine } from "./serial-line.ts";

const bytes = fc.array(fc.constantFrom(0xc1, 0, 1, 2, 3, 65), { maxLength: 40 }).map((all) => Buffer.from(all));

test("whatever a dead peer left on the line, and however it is cut up, the next connection gets its bytes", async () => {
  await fc.assert(
    fc.asyncProperty(bytes, fc.array(bytes), fc.integer({ min: 1, max: 30 }), async (debris, writes, step) => {
      const token = "0123456789abcdef";
      const sent = writes.map(escapeData);
      const line = Buffer.concat([debris, openMark(token), ...sent, CLOSED_MARK]);
      let heard: (number | string)[] = [];
      const feed = readLine({
        data: (data) => heard.push(...data),
        open(found) {
          heard = [found];
        },
        closed: () => heard.push("closed"),
      });
      for (let at = 0; at < line.length; at += step) feed(line.subarray(at, at + step));
      expect(heard).toEqual([token, ...Buffer.concat(writes), "closed"]);
    }),
    { seed: 1, numRuns: 500 },
  );
});
