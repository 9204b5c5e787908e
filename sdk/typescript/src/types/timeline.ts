import type { Duration, Timestamp } from "./values.ts";

/** One line of a timeline. */
export interface TimelineEvent {
  version: 1;
  /** Pass it to read on from this event, in any view of the project. */
  cursor: string;
  /** When the server recorded it. */
  time: Timestamp;
  /** `noun.verb`, such as `command.ended`. More will be added. */
  kind: string;
  /** `key:NAME`, `ssh:NAME`, `preview:ACCESS`, `root`, or `berth` for the server itself. */
  actor: string;
  /** One line of plain text, with no control characters. */
  summary: string;
  projectId: string;
  machineId: string | null;
  machineName: string | null;
  taskId: string | null;
  /** Depends on the kind. Its text may be a guest's. */
  data: Record<string, unknown>;
  /** The hash of the event before, in each timeline that this one is in. */
  previous: { project: string | null; machine: string | null; task: string | null };
  hash: string;
}

/** With neither, the whole project's timeline. */
export interface TimelineScope {
  /** A name or an id, also of a deleted machine. */
  machine?: string;
  task?: string;
}

export interface TimelineFilter {
  /** A kind such as `command.ended`, or its first word. With several, any of them. */
  kind?: string | readonly string[];
  actor?: string;
  /** A command's id: its own events, and what happened while it ran. */
  command?: string;
  /** Only failures and denials. */
  failed?: boolean;
  /** Words that must all appear, in a summary, a command, its output or a path. It is plain text. */
  search?: string;
  /** A time, or how long ago. */
  since?: Date | Duration;
  until?: Date | Duration;
  /** Go on from an event's `cursor`, or from a page's. */
  cursor?: string;
}

export interface TimelinePage {
  items: TimelineEvent[];
  nextCursor: string | null;
  /** The timeline's end when this was read. What happens next comes after it. */
  latestCursor: string;
}

export interface Verification {
  intact: boolean;
  /** The id of the machine, the task or the project whose chain was checked. */
  chain: string;
  /** How many were found sound. */
  events: number;
  /** How many came before those, and were removed by retention. */
  expired: number;
  /** The hash of the last sound one. Keep it elsewhere, as an `anchor`. */
  head: string | null;
  problem: string | null;
}
