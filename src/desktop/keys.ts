// One spelling of keys, the web's, for the page and for the screen.
import { BerthError } from "../contract/errors.ts";

/** Each with its bit in the DevTools protocol, and its name in xdotool. */
const MODIFIERS = { Alt: [1, "alt"], Control: [2, "ctrl"], Meta: [4, "super"], Shift: [8, "shift"] } as const;

/** Each with its Windows key code, and its X keysym where the name differs. */
const NAMED: Record<string, [code: number, keysym?: string]> = {
  Backspace: [8, "BackSpace"],
  Tab: [9],
  Enter: [13, "Return"],
  Escape: [27],
  Space: [32, "space"],
  PageUp: [33, "Prior"],
  PageDown: [34, "Next"],
  End: [35],
  Home: [36],
  ArrowLeft: [37, "Left"],
  ArrowUp: [38, "Up"],
  ArrowRight: [39, "Right"],
  ArrowDown: [40, "Down"],
  Insert: [45],
  Delete: [46],
  ...Object.fromEntries(Array.from({ length: 12 }, (_, i) => [`F${i + 1}`, [112 + i]])),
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

export function keysForScreen(keys: string): string {
  const { held, named, key } = parse(keys);
  // A character's keysym is its code.
  const keysym = named ? (named[1] ?? key) : `0x${key.charCodeAt(0).toString(16)}`;
  return [...held.map((name) => MODIFIERS[name][1]), keysym].join("+");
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
