// The working directory, which exists only in the worker's memory.
import { isUtf8 } from "node:buffer";
import type { EvalFile } from "../contract/api/eval.ts";

/** By path, relative to the working directory. */
export type Files = Map<string, Buffer>;

export function unpack(files: Record<string, EvalFile>): Files {
  const bytesOf = (file: EvalFile): Buffer =>
    typeof file === "string" ? Buffer.from(file) : Buffer.from(file.base64, "base64");
  return new Map(Object.entries(files).map(([path, file]) => [path, bytesOf(file)]));
}

export function changesBetween(
  before: Files,
  after: Files,
): { files: Record<string, EvalFile>; deleted: string[]; bytes: number } {
  const changed = [...after].filter(([path, bytes]) => !before.get(path)?.equals(bytes));
  // Control characters are six times their size in JSON, and many would not fit in one message.
  const isText = (bytes: Buffer): boolean =>
    isUtf8(bytes) && !bytes.includes(0) && JSON.stringify(bytes.toString()).length <= 2 * bytes.length + 64;
  const pack = (bytes: Buffer): EvalFile => (isText(bytes) ? bytes.toString() : { base64: bytes.toString("base64") });
  return {
    files: Object.fromEntries(changed.map(([path, bytes]) => [path, pack(bytes)])),
    deleted: [...before.keys()].filter((path) => !after.has(path)),
    bytes: changed.reduce((sum, [, bytes]) => sum + bytes.length, 0),
  };
}
