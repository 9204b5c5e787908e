// Checks an exported timeline, with no server.
import { TimelineEvent, type Verification } from "../api/timeline.ts";
import { type ChainCheck, checkChain, VIEWS } from "./chain.ts";

export type ExportVerification = Omit<Verification, "expired"> & {
  /** Whether it starts with its chain's very first event. */
  fromStart: boolean;
};

function parse(line: string): TimelineEvent | undefined {
  try {
    // As it was written, so that an added field counts as a change.
    const event = JSON.parse(line) as TimelineEvent;
    return TimelineEvent.safeParse(event).success ? event : undefined;
  } catch {
    return undefined;
  }
}

/** The file does not say whose it is, so each chain that its first event is in is tried, the narrowest first. */
export async function verifyExport(
  lines: AsyncIterable<string> | Iterable<string>,
  anchor?: string,
): Promise<ExportVerification> {
  let tries: { chain: string; fromStart: boolean; check: ChainCheck }[] = [];
  let unreadable: string | undefined;
  let number = 0;
  for await (const line of lines) {
    number++;
    if (line.trim() === "") continue;
    const event = parse(line);
    if (!event) {
      unreadable = `line ${number} is not an event of version 1`;
      break;
    }
    if (tries.length === 0) {
      tries = VIEWS.flatMap((view) => {
        const [id, base] = [event[`${view}Id`], event.previous[view]];
        return id === null
          ? []
          : { chain: id, fromStart: base === null, check: checkChain({ view, id, base, anchor }) };
      });
    }
    for (const { check } of tries) check.add(event);
  }

  const [best] = tries.toSorted((a, b) => b.check.events - a.check.events);
  if (!best) {
    return { intact: false, chain: "", events: 0, head: null, fromStart: false, problem: unreadable ?? "it is empty" };
  }
  const { check, ...found } = best;
  check.problem ??= unreadable ?? null;
  check.end();
  return { intact: check.problem === null, ...found, events: check.events, head: check.head, problem: check.problem };
}
