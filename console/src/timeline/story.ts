// Folds a timeline's events into what a person would tell: one entry for a command, with all that came of it.
import type { TimelineEvent } from "@berth/sdk";

export interface Entry {
  /** The event that gives it its place. */
  event: TimelineEvent;
  /** Of a command: its end, and the programs and files of its time. */
  parts: TimelineEvent[];
}

export const textIn = (event: TimelineEvent | undefined, field: string): string | undefined =>
  typeof event?.data[field] === "string" ? event.data[field] : undefined;

export const numberIn = (event: TimelineEvent | undefined, field: string): number | undefined =>
  typeof event?.data[field] === "number" ? event.data[field] : undefined;

export const listIn = <Item>({ data }: TimelineEvent, field: string): Item[] =>
  Array.isArray(data[field]) ? (data[field] as Item[]) : [];

export const isCommand = ({ kind }: TimelineEvent): boolean => kind === "command.started" || kind === "command.ended";

const ROUTINE = new Set(["program.started", "file.read", "usage.accrued", "network.allowed"]);

/** Without the routine, and without a denied look-up that a denied request to the same host tells better. */
export function worthTelling(entries: Entry[]): Entry[] {
  const denied = ({ event }: Entry) => (event.kind === "network.denied" ? textIn(event, "target") : undefined);
  const hostIn = (entry: Entry) => /([^ :]+):\d/.exec(denied(entry) ?? "")?.[1];
  const dialled = new Set(entries.map((entry) => `${entry.event.machineId} ${hostIn(entry) ?? ""}`));
  const isLookUp = (entry: Entry) => denied(entry) && dialled.has(`${entry.event.machineId} ${denied(entry)}`);
  return entries.filter((entry) => !ROUTINE.has(entry.event.kind) && !isLookUp(entry));
}

/** `events` are oldest first, and so are the entries. No event is left out. */
export function tellStory(events: TimelineEvent[]): Entry[] {
  const entries: Entry[] = [];
  const commands = new Map<string | undefined, Entry>();
  for (const event of events) {
    // Of several commands that ran at once, the latest is the likeliest cause: the others are often shells left open.
    const ids = isCommand(event) ? [textIn(event, "commandId")] : listIn<string>(event, "commandIds").toReversed();
    const owner = ids.map((id) => commands.get(id)).find(Boolean);
    if (owner) owner.parts.push(event);
    else {
      const entry = { event, parts: [] };
      entries.push(entry);
      if (isCommand(event)) commands.set(ids[0], entry);
    }
  }
  return entries;
}
