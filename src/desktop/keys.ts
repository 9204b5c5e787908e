// One spelling of keys, the web's, for the page and for the screen.
import { BerthError } from "../contract/errors.ts";

/** Each with its bit in the DevTools protocol, and its X keysym. */
const MODIFIERS = { Alt: [1, 0xffe9], Control: [2, 0xffe3], Meta: [4, 0xffeb], Shift: [8, 0xffe1] } as const;

const NAMED: Record<string, [windowsCode: number, keysym: number]> = {
  Backspace: [8, 0xff08],
  Tab: [9, 0xff09],
  Enter: [13, 0xff0d],
  Escape: [27, 0xff1b],
  Space: [32, 0x20],
  PageUp: [33, 0xff55],
  PageDown: [34, 0xff56],
  End: [35, 0xff57],
  Home: [36, 0xff50],
  ArrowLeft: [37, 0xff51],
  ArrowUp: [38, 0xff52],
  ArrowRight: [39, 0xff53],
  ArrowDown: [40, 0xff54],
  Insert: [45, 0xff63],
  Delete: [46, 0xffff],
  ...Object.fromEntries(Array.from({ length: 12 }, (_, i) => [`F${i + 1}`, [112 + i, 0xffbe + i]])),
};
const TEXTS: Record<string, string> = { Enter: "\r", Space: " " };

function parse(keys: string) {
  const held = (keys.match(/\w+(?=\+.)/g) ?? []) as (keyof typeof MODIFIERS)[];
  const written = keys.slice(held.reduce((length, name) => length + name.length + 1, 0));
  const named = Object.hasOwn(NAMED, written) ? NAMED[written] : undefined;
  if (!named && written.length > 1) {
    const hint = `give one character, or one of ${Object.keys(NAMED).join(", ")}`;
    throw new BerthError("invalid_argument", `there is no key "${written}"`, { hint, field: "keys" });
  }
  // In Control+A the capital is only spelling.
  const letter = held.includes("Shift") ? written.toUpperCase() : written.toLowerCase();
  return { held, named, key: named || held.length === 0 ? written : letter };
}

export function keysymOf(character: string): number {
  const code = character === "\n" ? 13 : (character.codePointAt(0) ?? 0);
  return code < 0x20 ? 0xff00 + code : code < 0x100 ? code : 0x1000000 + code;
}

/** The keysyms to hold down, in order. */
export function keysForScreen(keys: string): number[] {
  const { held, named, key } = parse(keys);
  return [...held.map((name) => MODIFIERS[name][1]), named?.[1] ?? keysymOf(key)];
}

/** The fields of `Input.dispatchKeyEvent`. */
export function keysForPage(keys: string) {
  const { held, named, key } = parse(keys);
  const plain = /^[a-z\d]$/i.test(key) ? key.toUpperCase() : "";
  return {
    modifiers: held.reduce((bits, name) => bits | MODIFIERS[name][0], 0),
    key: key === "Space" ? " " : key,
    code: named ? key : plain && `${/\d/.test(key) ? "Digit" : "Key"}${plain}`,
    windowsVirtualKeyCode: named?.[0] ?? (plain.charCodeAt(0) || 0),
    text: held.every((name) => name === "Shift") ? (named ? TEXTS[key] : key) : undefined,
  };
}
