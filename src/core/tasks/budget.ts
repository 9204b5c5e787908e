// Fits the sections of a brief into a number of tokens.
import type { Brief } from "../../contract/api/tasks.ts";
import { printable } from "../../lib/printable.ts";

export interface Section {
  /** Berth's own words. */
  title: string;
  /** Most important first. Whoever wrote them, each is shown as one line behind a mark, and cannot pass for a title. */
  items: string[];
  /** How many there are, if `items` holds only the first. */
  total?: number;
  /** What they are called when some are left out. */
  noun: string;
  /** The items are the lines of one text, not a list. */
  prose?: boolean;
  /** Its share of a budget that is too small for all. The prompt has 4. */
  weight: number;
}

const PIECE = /[A-Z]?[a-z]{1,4}|[A-Z]{1,2}|\d{1,2}| (?![A-Za-z])|[^ ]/gu;
const CUT = " [...]";
const TERSE_ENDING = "Left out: some. Raise the budget.";
/** Less of an item than this tells nothing. */
const LEAST_TOKENS = 12;

/** No model's tokenizer is at hand, so this errs high: short pieces of words, each sign, and at most three bytes a token. */
export function tokensOf(line: string): number {
  let pieces = 0;
  for (const [piece] of line.matchAll(PIECE)) pieces += piece > "\x7f" ? Buffer.byteLength(piece) - 1 : 1;
  return Math.max(pieces, Math.ceil(Buffer.byteLength(line) / 3)) + 1;
}

function cutTo(line: string, tokens: number): string {
  for (let length = Math.min(line.length, tokens * 3); ; ) {
    const start = line.slice(0, length).replace(/[\ud800-\udbff]$/, "") + CUT;
    const cost = tokensOf(start);
    if (cost <= tokens) return start;
    length = Math.floor(length * Math.min(0.98, tokens / cost));
  }
}

interface Fitted {
  lines: string[];
  tokens: number;
  omitted?: string | undefined;
}

function fill(section: Section, room: number): Fitted {
  const { items, noun, prose, total = items.length } = section;
  const title = `## ${section.title}`;
  const lines: string[] = [];
  let [tokens, cut] = [tokensOf(title), false];
  for (const item of items) {
    // More than three characters a token cannot fit, so the rest need not be looked at.
    const line = `${prose ? ">" : "-"} ${printable(item.slice(0, room * 3 + 1))}`;
    cut = tokens + tokensOf(line) > room;
    // In a list, a whole item is worth more than part of the next.
    if (cut && (room - tokens < LEAST_TOKENS || (!prose && lines.length > 0))) {
      cut = false;
      break;
    }
    lines.push(cut ? cutTo(line, room - tokens) : line);
    tokens += tokensOf(lines.at(-1) ?? "");
    if (cut) break;
  }
  const missing = total - lines.length + Number(cut);
  const what = prose ? `${lines.length > 0 ? "part of " : ""}the ${noun}` : `${missing} of ${total} ${noun}`;
  const omitted = missing > 0 ? what : undefined;
  return lines.length > 0 ? { lines: [title, ...lines], tokens, omitted } : { lines, tokens: 0, omitted };
}

/** Each section gets its share, and then what is left over goes to them in their order. */
function share(sections: Section[], room: number): Fitted[] {
  const weights = sections.reduce((sum, { weight }) => sum + weight, 0);
  let left = room;
  const first = sections.map((section) => {
    // Where shares are too small to say anything, the first sections get enough and the last ones nothing.
    const least = tokensOf(section.title) + 3 * LEAST_TOKENS;
    const fitted = fill(section, Math.min(left, Math.max(least, Math.floor((room * section.weight) / weights))));
    left -= fitted.tokens;
    return { section, fitted };
  });
  return first.map(({ section, fitted }) => {
    const more = fitted.omitted ? fill(section, fitted.tokens + left) : fitted;
    if (more.tokens <= fitted.tokens) return fitted;
    left -= more.tokens - fitted.tokens;
    return more;
  });
}

const endingOf = (omitted: string[]): string => `Left out: ${omitted.join("; ")}. Raise the budget for more.`;

/** `sections` come most important first. The heading is dropped before any of them is, if the budget is tiny. */
export function fitBrief(heading: string, all: Section[], budget: number): Brief {
  const sections = all.filter(({ items }) => items.length > 0);
  const top = tokensOf(heading) * 4 <= budget ? [heading] : [];
  const room = budget - top.reduce((sum, line) => sum + tokensOf(line), 0);
  let parts = sections.map((section) => fill(section, room));
  let ending: string[] = [];
  const omittedOf = (): string[] => parts.flatMap(({ omitted }) => omitted ?? []);
  if (omittedOf().length > 0 || parts.reduce((sum, { tokens }) => sum + tokens, 0) > room) {
    const longest = endingOf(
      sections.map(({ noun, items, total = items.length, prose }) =>
        prose ? `part of the ${noun}` : `${total} of ${total} ${noun}`,
      ),
    );
    const reserved = Math.max(tokensOf(TERSE_ENDING), Math.min(tokensOf(longest), Math.floor(room / 3)));
    parts = share(sections, room - reserved);
    const spare = room - parts.reduce((sum, { tokens }) => sum + tokens, 0);
    ending = [tokensOf(endingOf(omittedOf())) <= spare ? endingOf(omittedOf()) : TERSE_ENDING];
  }
  const lines = [...top, ...parts.flatMap((part) => part.lines), ...ending];
  const tokens = lines.reduce((sum, line) => sum + tokensOf(line), 0);
  return { text: lines.map((line) => `${line}\n`).join(""), tokens, omitted: omittedOf() };
}
