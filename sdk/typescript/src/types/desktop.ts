import type { Duration, Timestamp } from "./values.ts";

export interface DesktopSettings {
  /** `browser` is the browser alone. By default as it is now, or else `full`. */
  mode?: "full" | "browser";
  /** In pixels. By default as it is now, or else 1280 by 800. */
  width?: number;
  height?: number;
}

export interface DesktopRequest {
  machineId: string;
  machineName: string;
  reason: string;
  by: string;
  createdAt: Timestamp;
}

export interface DesktopInfo {
  /** It runs whenever the machine does. */
  started: boolean;
  mode: "full" | "browser" | null;
  width: number | null;
  height: number | null;
  /** Null unless a person has control. `yours` is about the `viewer` that was given. */
  control: { by: string; since: Timestamp; expiresAt: Timestamp; yours: boolean } | null;
  /** Open until a person has had control, or it is withdrawn. */
  request: DesktopRequest | null;
  lastHandBack: {
    by: string;
    how: "handedBack" | "left" | "expired" | "forced";
    note: string | null;
    at: Timestamp;
  } | null;
}

export interface BrowserPage {
  url: string;
  title: string;
  loading: boolean;
  /** The accessibility tree, a node a line, as in `button "Save" [e12]`. Empty while a dialog is open. */
  tree: string;
  /** Where to read on from, if the tree was cut. */
  nextOffset: number | null;
  dialog: { type: "alert" | "confirm" | "prompt" | "beforeunload"; message: string } | null;
  tabs: { id: string; url: string; title: string; current: boolean }[];
}

export interface PageSettings {
  /** How long the page may take: 30 seconds by default. */
  timeout?: Duration;
  /** Characters of the tree to answer with: 20,000 by default. */
  limit?: number;
}

export interface ClickSettings {
  button?: "left" | "middle" | "right";
  /** 2 is a double click. */
  count?: number;
}

export type Direction = "up" | "down" | "left" | "right";
