import stripAnsi from "strip-ansi";
import { Block } from "./text.tsx";

export const TAIL_BYTES = 256 * 1024;

/** The end of what a program wrote, and where to read on from. */
export interface Tail {
  bytes: Uint8Array;
  cursor: number;
}

export async function readTail(
  chunks: AsyncIterable<{ data: Uint8Array; cursor: number }>,
  before: Tail = { bytes: new Uint8Array(), cursor: 0 },
): Promise<Tail> {
  let { bytes, cursor } = before;
  for await (const chunk of chunks) {
    bytes = Buffer.concat([bytes, chunk.data]).subarray(-TAIL_BYTES);
    cursor = chunk.cursor;
  }
  return { bytes, cursor };
}

/** Without escape sequences, and of a line that was redrawn, only its last state. */
export function Output({ tail }: { tail: Tail }) {
  if (tail.bytes.length === 0) return <p className="note">No output.</p>;
  const lines = stripAnsi(new TextDecoder().decode(tail.bytes)).split("\n");
  const text = lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
  return (
    <div className="from-end">
      <Block text={tail.cursor > tail.bytes.length ? `[…]\n${text}` : text} />
    </div>
  );
}
