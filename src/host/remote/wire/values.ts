// A value as bytes: the length of some JSON, that JSON, and then every byte array that was in the value.
// What JSON lacks is written as { "$": [tag, detail] }.
import { decodeJson, ProtocolError } from "../../../contract/guest/frames.ts";

/** Stands for something that stays on its own side, such as a signal. */
export type Marker = [tag: string, detail: unknown];

const isPlain = (value: object): boolean => [Object.prototype, null].includes(Object.getPrototypeOf(value));

/** `mark` is asked about each thing that is not data. Whatever it does not know is a TypeError. */
export function encodeValue(root: unknown, mark?: (thing: object) => Marker | undefined): Buffer {
  const blobs: Uint8Array[] = [];

  function walk(value: unknown): unknown {
    if (value === undefined) return { $: ["undefined", null] };
    if (typeof value === "number" && !Number.isFinite(value)) return { $: ["number", String(value)] };
    if (value === null || (typeof value !== "object" && typeof value !== "function")) return value;
    if (value instanceof Uint8Array) {
      blobs.push(value);
      return { $: ["bytes", value.length] };
    }
    if (Array.isArray(value)) return Array.from(value, walk);
    const marker = mark?.(value);
    if (marker) return { $: marker };
    if (!isPlain(value) || Symbol.asyncIterator in value)
      throw new TypeError(`${Object.prototype.toString.call(value)} cannot cross between a server and a host`);
    const entries = Object.entries(value).map(([key, item]) => [key, walk(item)]);
    return "$" in value ? { $: ["object", entries] } : Object.fromEntries(entries);
  }

  const json = Buffer.from(JSON.stringify(walk(root)));
  const length = Buffer.allocUnsafe(4);
  length.writeUInt32BE(json.length);
  return Buffer.concat([length, json, ...blobs]);
}

/** `revive` makes what a marker stands for. Bytes that `encodeValue` cannot have made are a ProtocolError. */
export function decodeValue(bytes: Buffer, revive?: (...marker: Marker) => unknown): unknown {
  let at = bytes.length < 4 ? Number.POSITIVE_INFINITY : 4 + bytes.readUInt32BE(0);
  if (at > bytes.length) throw new ProtocolError("a value that is cut short");

  function blob(length: unknown): Buffer {
    if (typeof length !== "number" || !Number.isInteger(length) || length < 0 || at + length > bytes.length)
      throw new ProtocolError("a value that lacks its bytes");
    at += length;
    return bytes.subarray(at - length, at);
  }

  const objectOf = (entries: [string, unknown][]): object =>
    Object.fromEntries(entries.map(([key, item]) => [key, walk(item)]));

  function walk(value: unknown): unknown {
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map(walk);
    if (!("$" in value)) return objectOf(Object.entries(value));
    const [tag, detail] = value.$ as Marker;
    if (tag === "undefined") return undefined;
    if (tag === "number") return Number(detail);
    if (tag === "bytes") return blob(detail);
    if (tag === "object") return objectOf(detail as [string, unknown][]);
    if (!revive) throw new ProtocolError("something other than data");
    return revive(tag, detail);
  }

  try {
    return walk(decodeJson(bytes.subarray(4, at)));
  } catch (cause) {
    throw cause instanceof ProtocolError ? cause : new ProtocolError("a malformed value", { cause });
  }
}
