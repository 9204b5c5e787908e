import type { ByteStream } from "../types/values.ts";

export const encodeText = (text: string): Uint8Array => Buffer.from(text);

export const decodeText = (bytes: Uint8Array): string => asBuffer(bytes).toString();

export const toBase64 = (bytes: Uint8Array): string => asBuffer(bytes).toString("base64");

export const fromBase64 = (text: string): Uint8Array => Buffer.from(text, "base64");

export const asBuffer = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

export async function collect(stream: ByteStream): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** Each whole line. A last one with no newline was cut short, and is dropped. */
export async function* splitLines(stream: ByteStream): AsyncGenerator<string> {
  let pending: Uint8Array[] = [];
  for await (const bytes of stream) {
    let chunk = asBuffer(bytes);
    for (let end = chunk.indexOf(10); end >= 0; end = chunk.indexOf(10)) {
      yield Buffer.concat([...pending, chunk.subarray(0, end)]).toString();
      pending = [];
      chunk = chunk.subarray(end + 1);
    }
    if (chunk.length > 0) pending.push(chunk);
  }
}
