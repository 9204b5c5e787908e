import { Readable } from "node:stream";
import type { Body, Fields } from "../http/messages.ts";

export interface Gathered {
  /** All of the body, or its start. */
  bytes: Buffer;
  end: "whole" | "long" | "slow" | "broken";
  trailers: Fields;
  /** Stands for the body that was read, from its first byte. */
  body: Body | undefined;
}

const MAX_PIECES = 1024;

export function bodyOf(bytes: Buffer, trailers: Fields = []): Body {
  return { stream: Readable.from([bytes], { objectMode: false }), trailers: () => trailers };
}

/** Reads a body until it ends, exceeds `limit`, or pauses. `onBytes` may stop it as well, by returning false. */
export function gather(
  body: Body | undefined,
  options: { limit: number; pauseMs: number; onBytes?: (count: number) => boolean },
): Promise<Gathered> {
  if (!body) return Promise.resolve({ bytes: Buffer.alloc(0), end: "whole", trailers: [], body });
  const { stream } = body;
  return new Promise((resolve) => {
    const joined: Buffer[] = [];
    const pieces: Buffer[] = [];
    let length = 0;
    const pause = setTimeout(() => stop("slow"), options.pauseMs);

    function stop(end: Gathered["end"]): void {
      clearTimeout(pause);
      stream.pause().off("data", onData).off("end", onEnd).off("close", onClose);
      const all = Buffer.concat([...joined, ...pieces]);
      const trailers = (end === "whole" && body?.trailers()) || [];
      if (end === "long" || end === "slow") stream.unshift(all);
      resolve({
        bytes: all.subarray(0, options.limit),
        end,
        trailers,
        body: end === "whole" ? bodyOf(all, trailers) : body,
      });
    }
    function onData(chunk: Buffer): void {
      // A sender of single bytes would otherwise cost an object for each.
      if (pieces.push(chunk) >= MAX_PIECES) joined.push(Buffer.concat(pieces.splice(0)));
      length += chunk.length;
      pause.refresh();
      if (options.onBytes?.(chunk.length) === false || length > options.limit) stop("long");
    }
    const onEnd = () => stop(body.trailers() ? "whole" : "broken");
    const onClose = () => stop("broken");

    if (stream.readableEnded) onEnd();
    else if (stream.destroyed) onClose();
    else stream.on("data", onData).on("end", onEnd).on("close", onClose).resume();
  });
}
