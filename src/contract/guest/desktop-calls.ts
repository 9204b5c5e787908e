import type { BrowserAction, DesktopInput } from "../api/desktop-actions.ts";

export type DesktopOrder =
  | { call: "ready" | "settle" | "screenshot" | "readClipboard" }
  | { call: "writeClipboard"; text: string }
  | { call: "input"; input: DesktopInput }
  | { call: "browser"; action: BrowserAction };

/** A second line, with anything on it, cancels the call. A connection that merely drops does not. */
export type DesktopCall = DesktopOrder & {
  /** A repeat gets the first answer. */
  id?: string | undefined;
  /** Changes with each hand-back. What a person left on the clipboard is then cleared. */
  era?: string | undefined;
};
