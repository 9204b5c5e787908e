import { InvalidArgumentError } from "commander";

export const DEFAULT_DETACH_KEYS = "ctrl-p,ctrl-q";

/** The bytes of `ctrl-p,ctrl-q`, `ctrl-],d` or `none`. */
export function parseDetachKeys(text: string): number[] {
  if (text === "none") return [];
  return text.split(",").map((key) => {
    if (/^ctrl-[a-z@[\\\]^_]$/i.test(key)) return key.toUpperCase().charCodeAt(5) - 64;
    if (/^[!-~]$/.test(key)) return key.charCodeAt(0);
    throw new InvalidArgumentError("It must be keys such as ctrl-p,ctrl-q or ctrl-],d, or `none`.");
  });
}

/** Finds the sequence in typed bytes. What may be its start is held back until that is known. */
export function detachScanner(keys: readonly number[]) {
  let held: number[] = [];
  return {
    scan(typed: Uint8Array): { pass: Uint8Array; detach: boolean } {
      if (keys.length === 0) return { pass: typed, detach: false };
      const pass: number[] = [];
      for (const byte of typed) {
        held.push(byte);
        while (!held.every((key, at) => key === keys[at])) pass.push(...held.splice(0, 1));
        if (held.length === keys.length) {
          held = [];
          return { pass: Uint8Array.from(pass), detach: true };
        }
      }
      return { pass: Uint8Array.from(pass), detach: false };
    },
    /** Gives up on the keys that are held. */
    release: () => Uint8Array.from(held.splice(0)),
  };
}
