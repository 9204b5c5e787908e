// Takes credentials out of text.
import { formsOf } from "../../lib/secret-forms.ts";

/** A shorter value is ordinary text too, and masking it would show what it is. */
const MIN_SECRET = 6;
/** Of what `PATTERNS` find. */
const LONGEST_PATTERN = 600;

/** Credentials that are known by their shape. Each one's first group is hidden. */
const PATTERNS: [pattern: RegExp, label: string][] = [
  [/((?:berth|e2b)_[0-9a-f]{64})/dg, "[API key]"],
  [/m-[0-9a-z]{16}\.k-[0-9a-z]{16}\.([0-9a-f]{64})/dg, "[hidden]"],
  [/berth_preview=([0-9a-f]{32})/dg, "[hidden]"],
  [/:\/\/[^\s/:@]{0,256}:(?!berth_placeholder_|\$)([^\s/@]{1,256})@/dg, "[hidden]"],
  [/authorization["']?: ?["']?(?:bearer|basic|token) (?!berth_placeholder_)([\w.~+/=-]{8,})/dgi, "[hidden]"],
];

export interface Mask {
  /** Of `text`, the part between `from` and `to`. A credential that crosses either is still found. */
  apply(text: string, from?: number, to?: number): string;
  /** Masks the vault's values, and nothing that is known only by its shape. */
  applyVault(text: string): string;
  /** How near to a cut a piece of a credential can be. */
  reach: number;
}

export function createMask(secrets: Iterable<{ name: string; value: string }>): Mask {
  const needles = new Map<string, string>();
  for (const { name, value } of secrets) {
    if (value.length < MIN_SECRET) continue;
    const shellQuoted = value.replaceAll("'", "'\\''");
    for (const form of [...formsOf(value, "").keys(), shellQuoted]) needles.set(form, `[secret ${name}]`);
  }

  function find(text: string): { start: number; end: number; label: string }[] {
    const found = [];
    for (const [needle, label] of needles) {
      for (let at = text.indexOf(needle); at >= 0; at = text.indexOf(needle, at + needle.length)) {
        found.push({ start: at, end: at + needle.length, label });
      }
    }
    for (const [pattern, label] of PATTERNS) {
      for (const match of text.matchAll(pattern)) {
        const [start = 0, end = 0] = match.indices?.[1] ?? [];
        found.push({ start, end, label });
      }
    }
    return found.sort((a, b) => a.start - b.start || b.end - a.end);
  }

  return {
    reach: needles.keys().reduce((longest, { length }) => Math.max(longest, length), LONGEST_PATTERN),
    applyVault: (text) => needles.entries().reduce((rest, [needle, label]) => rest.replaceAll(needle, label), text),
    apply(text, from = 0, to = text.length) {
      let shown = "";
      let at = from;
      for (const { start, end, label } of text.length < MIN_SECRET ? [] : find(text)) {
        if (end <= at || start >= to) continue;
        shown += text.slice(at, start) + label;
        at = end;
      }
      return (shown + text.slice(at, to)).toWellFormed();
    },
  };
}
