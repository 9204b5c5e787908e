// How the server and the desktop's program in a machine speak. The sockets are Unix ones, so no port leads to them.
import type { DesktopMode } from "../api/desktop.ts";
import { TOOLS_DIRECTORY } from "./layout.ts";

/** Debian's packages that a desktop needs. The `desktop` image has them, and any other image may install them. */
export const DESKTOP_PACKAGES = [
  ["tigervnc-standalone-server", "openbox", "tint2", "hsetroot", "xterm", "chromium"],
  ["xdotool", "xclip", "scrot"],
  ["fonts-liberation", "fonts-dejavu-core", "fonts-noto-color-emoji", "fonts-wqy-microhei"],
].flat();

export const X_SERVER = "/usr/bin/Xtigervnc";
/** Not Debian's wrapper, which adds flags and API keys. */
export const CHROMIUM = "/usr/lib/chromium/chromium";

export interface Screen {
  mode: DesktopMode;
  width: number;
  height: number;
}

/** Takes a screen's mode, width and height. */
export const DESKTOP_SCRIPT = `${TOOLS_DIRECTORY}/desktop`;
export const DESKTOP_DIRECTORY = "/run/berth-desktop";

/** `calls` takes a line of JSON and answers with one. `cdp` carries messages that each end with a NUL. */
export type DesktopSocket = "calls" | "cdp" | "vnc";
/** The 1 is the version of what they carry. */
export const socketPath = (name: DesktopSocket): string => `${DESKTOP_DIRECTORY}/1/${name}`;

export const BROWSER_PROFILE = "/home/user/.config/berth-browser";
export const BROWSER_POLICY = "/etc/chromium/policies/managed/berth.json";

export const TREE_CHARACTERS = 200_000;
export const LABEL_CHARACTERS = 2000;
export const CLIPBOARD_BYTES = 512 * 1024;
export const MAX_TABS = 200;
