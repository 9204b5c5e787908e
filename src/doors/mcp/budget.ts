// A result is cut to a budget of characters, and always says how to get the rest.

/** As many whole lines as fit. One that is too long by itself is cut, so that there is always progress. */
export function fitting(lines: Iterable<string>, budget: number): string[] {
  const kept: string[] = [];
  let room = budget;
  for (const line of lines) {
    if (kept.length > 0 && line.length + 1 > room) break;
    kept.push(line.length > room ? `${line.slice(0, room).toWellFormed()} […the line goes on]` : line);
    room -= line.length + 1;
  }
  return kept;
}

/** How many lines to skip; or, within a line that is longer than a page, `LINES:CHARACTERS`. */
export type Cursor = number | string;

/** The lines from `cursor` on. */
export function pageOf(lines: string[], cursor: Cursor, budget: number, whenEmpty: string): string {
  const [skipped = 0, column = 0] = String(cursor).split(":").map(Number);
  const rest = lines.slice(skipped).map((line, index) => (index === 0 ? line.slice(column) : line));
  const [first = ""] = rest;
  if (first.length > budget) {
    const piece = first.slice(0, budget).replace(/[\ud800-\udbff]$/, "");
    return `${piece}\n[the line goes on: call again with cursor="${skipped}:${column + piece.length}"; or skip it with cursor=${skipped + 1}]`;
  }
  const kept = fitting(rest, budget);
  const next = skipped + kept.length;
  if (next < lines.length) kept.push(`[${lines.length - next} more: call again with cursor=${next}]`);
  return kept.join("\n") || whenEmpty;
}

const isContinuation = (byte = 0): boolean => (byte & 0xc0) === 0x80;

/** Where to end a piece of at most `length` bytes: after a line if one ends in its second half, else between characters. */
export function endWithin(bytes: Uint8Array, length: number): number {
  if (bytes.length <= length) return bytes.length;
  const afterLine = bytes.lastIndexOf(10, length - 1) + 1;
  if (afterLine > length / 2) return afterLine;
  let end = length;
  while (end > length - 3 && isContinuation(bytes[end])) end--;
  return end;
}

/** Where a piece that was cut at its front first makes sense. */
export function startWithin(bytes: Uint8Array): number {
  const afterLine = bytes.indexOf(10) + 1;
  if (afterLine > 0 && afterLine < bytes.length / 2) return afterLine;
  let start = 0;
  while (start < 3 && isContinuation(bytes[start])) start++;
  return start;
}
