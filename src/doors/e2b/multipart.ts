import { on } from "node:events";
import type { IncomingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import busboy from "busboy";
import { BerthError } from "../../contract/errors.ts";
import type { ByteStream } from "../../host/interface/guest.ts";
import { messageOf } from "../../lib/system-errors.ts";

export interface Part {
  filename: string;
  content: ByteStream;
}

function malformedUpload(cause: unknown): BerthError {
  if (cause instanceof BerthError) return cause;
  return new BerthError("invalid_argument", `the upload is malformed or cut short: ${messageOf(cause)}`, {
    hint: "send it again",
  });
}

/** A fault in the source fails this, so a file that did not arrive whole is never taken for one that did. */
export async function* checked(source: ByteStream): AsyncGenerator<Uint8Array> {
  try {
    yield* source;
  } catch (error) {
    throw malformedUpload(error);
  }
}

/** The files of a form, streamed. Each must be read to its end before the next is asked for. */
export async function* filesIn(body: ByteStream, headers: IncomingHttpHeaders): AsyncGenerator<Part> {
  const left = new AbortController();
  let [seen, taken] = [0, 0];
  let caughtUp = Promise.withResolvers<void>();
  /** The parser holds back only within a file, so many small ones would pile up in memory. */
  async function* paced(): AsyncGenerator<Uint8Array> {
    for await (const piece of body) {
      yield piece;
      while (seen > taken && !left.signal.aborted) await caughtUp.promise;
    }
  }
  try {
    const parser = busboy({ headers, preservePath: true, defParamCharset: "utf8" });
    parser.on("file", (_field, content) => {
      seen++;
      // Whoever reads it hears of this too.
      content.on("error", () => undefined);
    });
    const files = on(parser, "file", { close: ["close"] }) as AsyncIterable<[string, Readable, { filename?: string }]>;
    // Its failure comes out of `files`.
    pipeline(paced, parser, { signal: left.signal }).catch(() => undefined);
    for await (const [, content, { filename = "" }] of files) {
      taken++;
      caughtUp.resolve();
      caughtUp = Promise.withResolvers();
      // Forms escape these three in a name, and nothing else.
      yield { filename: filename.replace(/%(22|0A|0D)/g, decodeURIComponent), content: checked(content) };
    }
  } catch (error) {
    throw malformedUpload(error);
  } finally {
    left.abort();
    caughtUp.resolve();
  }
}
