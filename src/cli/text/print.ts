import type { ByteStream } from "@berth/sdk";
import { printable, printableJson } from "../../lib/printable.ts";

/** Resolves once the stream has taken the bytes, so that a slow reader holds the source back. */
export function write(stream: NodeJS.WriteStream, data: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => stream.write(data, (error) => (error ? reject(error) : resolve())));
}

/** Exact bytes, to stdout. */
export async function pour(source: ByteStream): Promise<void> {
  for await (const chunk of source) await write(process.stdout, chunk);
}

/** Lines of the result, to stdout. */
export function print(lines: string | readonly string[]): Promise<void> {
  return write(
    process.stdout,
    [lines]
      .flat()
      .map((line) => `${printable(line)}\n`)
      .join(""),
  );
}

export function printJson(value: unknown): Promise<void> {
  return write(process.stdout, `${printableJson(value)}\n`);
}

/** A line that is not the result, to stderr. */
export function note(line: string): void {
  process.stderr.write(`${printable(line)}\n`);
}

/** A line for a person who is watching. A script does without it. */
export function progress(line: string): void {
  if (process.stderr.isTTY) note(line);
}

export function isClosedPipe(error: unknown): boolean {
  return error instanceof Error && "code" in error && error.code === "EPIPE";
}
