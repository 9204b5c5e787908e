// Makes what an operation hands over fit to be kept: plain JSON, masked, and bounded.
import { KiB } from "../../contract/units.ts";
import type { Mask } from "./mask.ts";

export type Data = Record<string, unknown>;

const MAX_LENGTH = 64 * KiB;
const MAX_DEPTH = 16;

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text;
}

function rewrite(value: unknown, text: (text: string) => string, items = Infinity, depth = MAX_DEPTH): unknown {
  if (typeof value === "string") return text(value);
  if (value === null || typeof value !== "object") return value;
  if (depth === 0) return "…";
  const inner = (each: unknown): unknown => rewrite(each, text, items, depth - 1);
  if (Array.isArray(value)) return value.slice(0, items).map(inner);
  const entries = Object.entries(value).slice(0, depth === MAX_DEPTH ? Math.max(items, 32) : items);
  return Object.fromEntries(entries.map(([key, each]) => [text(key), inner(each)]));
}

/** Masked before it is cut, so that no half of a secret is left. What had to be cut has `truncated`. */
export function keepable(data: object, mask: Mask): Data {
  const masked = rewrite(JSON.parse(JSON.stringify(data)), (text) => mask.apply(text)) as Data;
  let kept = masked;
  for (let length = MAX_LENGTH / 2; JSON.stringify(kept).length > MAX_LENGTH; length /= 2) {
    const shorter = rewrite(masked, (text) => clip(text, Math.max(64, length)), Math.floor(length / 2));
    kept = { ...(shorter as Data), truncated: true };
  }
  return kept;
}

export function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return value !== null && typeof value === "object" ? Object.values(value).flatMap(textsIn) : [];
}
