import { appendFile, mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import type { LogEvent } from "../interface/commands.ts";
import { readLog } from "./log-reader.ts";
import { createLogWriter, recoverLog } from "./log-writer.ts";

const bounds = { segmentBytes: 100, tailSegments: 3 };
const Chunks = fc.array(
  fc.record({
    type: fc.constant("output" as const),
    stream: fc.constantFrom("stdout" as const, "stderr" as const),
    data: fc.uint8Array({ minLength: 1, maxLength: 60, size: "max" }),
  }),
  { maxLength: 40, size: "max" },
);

async function scratch(): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), "berth-log-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  return join(directory, "log");
}

/** One entry for each byte, so that the borders between chunks do not matter. */
const bytesOf = (events: (Omit<LogEvent, "cursor"> | LogEvent)[]) =>
  (events as LogEvent[]).flatMap((event) =>
    event.type === "cut"
      ? Array<string>(event.bytes).fill("cut")
      : Array.from(event.data, (byte) => `${event.stream} ${byte}`),
  );

test("from any cursor, each byte comes once, as itself or in a cut, also after a crash in the middle of a record", async () => {
  await fc.assert(
    fc.asyncProperty(Chunks, fc.nat(40), fc.nat(1000), async (chunks, crashAt, cursor) => {
      const directory = await scratch();
      const options = { directory, attached: false, hurry: new AbortController().signal, bounds };
      let writer = createLogWriter(options);
      for (const [index, chunk] of chunks.entries()) {
        await writer.append(chunk);
        if (index !== crashAt) continue;
        await writer.close();
        await appendFile(
          join(directory, String(Math.max(...(await readdir(directory)).map(Number)))),
          Buffer.of(1, 50, 0, 0, 0, 9),
        );
        writer = createLogWriter({ ...options, recovered: await recoverLog(directory) });
      }
      await writer.close();

      const written = bytesOf(chunks);
      const read = bytesOf(await Array.fromAsync(readLog({ directory, cursor })));
      expect(writer.size()).toBe(written.length);
      expect(read.map((entry, index) => (entry === "cut" ? written[cursor + index] : entry))).toEqual(
        written.slice(cursor),
      );
      expect(read.at(-1)).not.toBe("cut");
      expect(read.filter((entry) => entry !== "cut").length).toBeLessThanOrEqual(4 * 160);
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("a follower sees all that is written while it reads", async () => {
  await fc.assert(
    fc.asyncProperty(Chunks, async (chunks) => {
      const directory = await scratch();
      const roomy = { ...bounds, tailSegments: 100 };
      const writer = createLogWriter({ directory, attached: true, hurry: new AbortController().signal, bounds: roomy });
      const followed = Array.fromAsync(readLog({ directory, cursor: 0, writer }));
      for (const chunk of chunks) await writer.append(chunk);
      await writer.close();
      expect(bytesOf(await followed)).toEqual(bytesOf(chunks));
    }),
    { seed: 1, numRuns: 40 },
  );
});
