import { writeSync } from "node:fs";
import type { EvalFile } from "../contract/api/eval.ts";
import { EVAL_LIMITS, type EvalLimit, WORKER_CHANNEL, type WorkerMessage } from "../contract/eval.ts";

/** Synchronous, so that what was printed before an endless loop still arrives. */
export function send(message: WorkerMessage): void {
  const line = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let sent = 0; sent < line.length; ) sent += writeSync(WORKER_CHANNEL, line, sent);
}

export type Print = (stream: "stdout" | "stderr", text: string) => void;

export function createOutput(): Print {
  let room: number = EVAL_LIMITS.outputBytes;
  return (stream, text) => {
    if (room < 0 || text === "") return;
    const { read, written } = new TextEncoder().encodeInto(text, new Uint8Array(Math.min(room, text.length * 3)));
    send({ type: "output", stream, text: text.slice(0, read) });
    room = read < text.length ? -1 : room - written;
    if (room < 0) send({ type: "truncated" });
  };
}

type Outcome =
  | { limit: EvalLimit }
  | { exitCode: number; json?: string | undefined; files: Record<string, EvalFile>; deleted: string[]; bytes: number };

export function finish(outcome: Outcome): void {
  if ("limit" in outcome) return send({ type: "limit", limit: outcome.limit });
  const { exitCode, json, files, deleted, bytes } = outcome;
  if (bytes > EVAL_LIMITS.filesBytes || Object.keys(files).length > EVAL_LIMITS.files)
    return finish({ limit: "files" });
  if (Buffer.byteLength(json ?? "") > EVAL_LIMITS.valueBytes) return finish({ limit: "value" });
  send({ type: "end", exitCode, value: json === undefined ? undefined : JSON.parse(json), files, deleted });
}
