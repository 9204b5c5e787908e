// The worker decides nothing here. Its only link leads to the gateway, and without rules it has no link.
import { setDefaultCACertificates } from "node:tls";
import { EVAL_LIMITS, type WorkerJob } from "../contract/eval.ts";
import { formatSize } from "../contract/units.ts";

export interface Outgoing {
  method?: string | undefined;
  headers?: [string, string][] | undefined;
  body?: string | Uint8Array<ArrayBuffer> | undefined;
  redirect?: "follow" | "manual" | "error" | undefined;
  signal?: AbortSignal | undefined;
}

export interface Answer {
  url: string;
  status: number;
  statusText: string;
  headers: Record<string, string>;
  body: Uint8Array<ArrayBuffer>;
}

export type Requester = (url: string, outgoing: Outgoing) => Promise<Answer>;

async function readBody(response: Response): Promise<Uint8Array<ArrayBuffer>> {
  const pieces: Uint8Array[] = [];
  let length = 0;
  for await (const piece of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    length += piece.length;
    if (length > EVAL_LIMITS.responseBytes)
      throw new Error(`the answer is over ${formatSize(EVAL_LIMITS.responseBytes)}`);
    pieces.push(piece);
  }
  return new Uint8Array(Buffer.concat(pieces));
}

export function networkFor({ trusted }: WorkerJob): Requester {
  if (trusted) setDefaultCACertificates(trusted);
  return async (url, outgoing) => {
    const { host } = new URL(url);
    if (!trusted) throw new Error(`cannot reach ${host}: this code has no network; run it with --allow ${host}`);
    try {
      const response = await fetch(url, outgoing);
      const { status, statusText } = response;
      const headers = Object.fromEntries(response.headers);
      return { url: response.url, status, statusText, headers, body: await readBody(response) };
    } catch (error) {
      const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
      throw new Error(`cannot fetch from ${host}: ${cause instanceof Error ? cause.message : String(cause)}`, {
        cause: error,
      });
    }
  };
}
