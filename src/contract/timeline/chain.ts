// Each event is a link in three chains: its project's, its machine's and its task's. So each of those views can be
// checked alone, by the server or from an export. docs/timeline.md states the format, which must never change.
import { hash } from "node:crypto";
import type { TimelineEvent } from "../api/timeline.ts";

export const VIEWS = ["machine", "task", "project"] as const;
export type View = (typeof VIEWS)[number];

/** RFC 8785, for a value that came from JSON. */
function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const entries = Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1));
  return `{${entries.map(([key, each]) => `${JSON.stringify(key)}:${canonical(each)}`).join(",")}}`;
}

export function hashOf(event: Omit<TimelineEvent, "cursor" | "hash"> & { cursor?: string; hash?: string }): string {
  const { cursor: _cursor, hash: _hash, ...covered } = event;
  return hash("sha256", canonical(covered));
}

export interface ChainCheck {
  /** Of the events that were found sound. */
  events: number;
  head: string | null;
  problem: string | null;
  /** Takes the next event. After a problem it takes no more. */
  add(event: TimelineEvent): void;
  /** Call it after the last. */
  end(): void;
}

/** `base` is the hash that comes before the first event. */
export function checkChain(options: {
  view: View;
  id: string;
  base: string | null;
  anchor?: string | undefined;
}): ChainCheck {
  const { view, id, base, anchor } = options;
  let anchored = anchor === undefined || anchor === base;

  function faultOf(event: TimelineEvent): string | null {
    const which = `event ${event.cursor}`;
    if (hashOf(event) !== event.hash) return `${which} was altered: it does not match its hash`;
    if (event[`${view}Id`] !== id) return `${which} is not this ${view}'s`;
    return event.previous[view] === check.head ? null : `events before ${which} are missing, altered or out of order`;
  }

  const check: ChainCheck = {
    events: 0,
    head: base,
    problem: null,
    add(event) {
      check.problem ??= faultOf(event);
      if (check.problem) return;
      check.events++;
      check.head = event.hash;
      anchored ||= event.hash === anchor;
    },
    end() {
      if (!anchored) check.problem ??= "the anchor is not in the chain: it was rewritten, cut short, or has expired";
    },
  };
  return check;
}
