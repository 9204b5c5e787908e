// What a body says, apart from how it happens to be written.
import { promisify } from "node:util";
import * as zlib from "node:zlib";
import { LEDGER_LIMITS } from "../../contract/network/ledger.ts";
import { type Fields, valuesOf } from "../http/messages.ts";

export interface Content {
  /** Decompressed. */
  bytes: Buffer;
  /** The same for two bodies that say the same. */
  canonical: string | Buffer;
  /** Set for a JSON object or array in which no key is given twice. */
  json?: object;
  /** The fields of a form. A file is its name and size. */
  form?: Fields;
}

const DECODERS = new Map<string, (bytes: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>>([
  ["gzip", promisify(zlib.gunzip)],
  ["x-gzip", promisify(zlib.gunzip)],
  ["deflate", promisify(zlib.inflate)],
  ["br", promisify(zlib.brotliDecompress)],
  ["zstd", promisify(zlib.zstdDecompress)],
]);

/** What cannot be decoded, or would be too long, stays as it is. */
async function decompress(headers: Fields, bytes: Buffer): Promise<Buffer> {
  const decode = DECODERS.get(valuesOf(headers, "content-encoding").join().trim().toLowerCase());
  return (await decode?.(bytes, { maxOutputLength: LEDGER_LIMITS.requestBytes }).catch(() => undefined)) ?? bytes;
}

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const byName = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : Number(a > b));

export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, each: unknown) =>
    isRecord(each) && !isExact(each) ? Object.fromEntries(Object.entries(each).sort(byName)) : each,
  );
}

// TypeScript's library lacks JSON.rawJSON and the reviver's third argument.
const { rawJSON: exactly, isRawJSON: isExact } = JSON as unknown as {
  rawJSON: (text: string) => object;
  isRawJSON: (value: unknown) => boolean;
};
const keepDigits = (_key: string, value: unknown, context?: { source?: string }) =>
  typeof value === "number" && context?.source && context.source.length > 15 ? exactly(context.source) : value;

const countQuotes = (json: string) => json.replace(/\\.|[^"\\]+/gs, "").length;

function asJson(bytes: Buffer): Omit<Content, "bytes"> | undefined {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (!/^\s*[[{]/.test(text)) return undefined;
    // Ids that differ in their nineteenth digit are the same double.
    const json: object = JSON.parse(text, /[\d.]{16}/.test(text) ? keepDigits : undefined);
    const canonical = canonicalJson(json);
    // Parsers disagree on which of two equal keys counts, so such a body is known only by its bytes.
    return countQuotes(canonical) === countQuotes(text) ? { json, canonical } : undefined;
  } catch {
    // Not UTF-8, not JSON, or nested too deeply.
    return undefined;
  }
}

/** Sorted by name. Nothing if decoding would lose a difference. */
export function formFields(text: string): Fields | undefined {
  const fields = [...new URLSearchParams(text)];
  const isExactly = text.split("&").every((part) => part.includes("=")) && !fields.join().includes("\ufffd");
  return isExactly ? fields.sort(byName) : undefined;
}

async function multipartFields(type: string, bytes: Buffer): Promise<Fields | undefined> {
  const parsing = new Response(new Uint8Array(bytes), { headers: { "content-type": type } }).formData();
  const form = await parsing.catch(() => undefined);
  return (
    form &&
    Array.from(form, ([name, value]) => [
      name,
      typeof value === "string" ? value : `(the file ${value.name}, ${value.size} bytes)`,
    ])
  );
}

export async function readContent(headers: Fields, sent: Buffer, whole = true): Promise<Content> {
  const bytes = whole ? await decompress(headers, sent) : sent;
  const [type = ""] = valuesOf(headers, "content-type");
  const boundary = /^multipart\/.*?;\s*boundary=(?:"([^"]+)"|([^\s;]+))/i.exec(type);
  if (boundary) {
    const parts = bytes.toString("latin1").split(`--${boundary[1] ?? boundary[2]}`);
    const form = whole ? await multipartFields(type, bytes) : undefined;
    return { bytes, canonical: JSON.stringify(parts), ...(form && { form }) };
  }
  // `curl -d` calls everything a form.
  const isForm = /^application\/x-www-form-urlencoded|^$/i.test(type);
  const json = whole && asJson(bytes);
  // `fetch` calls a string plain text. Its fields count, but it may be a file, in which the spaces count too.
  if (json) return { bytes, ...json, ...(!isForm && !/^[^;]*json/i.test(type) && { canonical: bytes }) };
  const form = whole && isForm && formFields(bytes.toString());
  return form ? { bytes, form, canonical: new URLSearchParams(form).toString() } : { bytes, canonical: bytes };
}
