// Control characters drive a terminal, and direction marks make one name pass for another.
const UNSAFE = /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;
const NAMED: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

const hex = (character: string, digits: number) => character.charCodeAt(0).toString(16).padStart(digits, "0");

function escaped(character: string): string {
  return NAMED[character] ?? (character <= "\xff" ? `\\x${hex(character, 2)}` : `\\u${hex(character, 4)}`);
}

/** Somebody else's text as one line that a terminal only displays. */
export function printable(text: string): string {
  return text.replace(UNSAFE, escaped);
}

/** The same, keeping line breaks and tabs. */
export function printableLines(text: string): string {
  return text.replace(UNSAFE, (character) => ("\n\t".includes(character) ? character : escaped(character)));
}

/** JSON that parses back to `value`. `JSON.stringify` alone lets DEL and the C1 controls through. */
export function printableJson(value: unknown, indent = 2): string {
  return JSON.stringify(value, null, indent).replace(UNSAFE, (character) =>
    character === "\n" ? character : `\\u${hex(character, 4)}`,
  );
}
