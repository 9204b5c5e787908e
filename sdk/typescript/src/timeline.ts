import type { TimelineEvent, TimelineFilter, TimelinePage, TimelineScope, Verification } from "./types/timeline.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import { type Api, listing } from "./wire/api.ts";
import type { Query } from "./wire/target.ts";

export interface TimelineOptions extends TimelineFilter, CallOptions {
  /** Which come first. By default the oldest. */
  order?: "oldest" | "newest";
}

/** What happened, in order. It is kept by the server, and outlives rollbacks and the machine itself. */
export interface Timeline<Scope = object> {
  /**
   * @example
   * for await (const event of machine.timeline.list({ kind: "command", since: "1h" })) console.log(event.summary);
   */
  list(options?: Scope & TimelineOptions): Listing<TimelineEvent>;
  page(options?: Scope & TimelineOptions & { limit?: number }): Promise<TimelinePage>;
  /**
   * Every event from `cursor`, or from the first, and then each new one: exactly once, across dropped connections and
   * restarts of the server. A machine's ends when the machine is deleted.
   */
  follow(options?: Scope & TimelineFilter & CallOptions): AsyncGenerator<TimelineEvent>;
  /** Checks the hash chain. `anchor` is a hash that you noted earlier, which must still be in it. */
  verify(options?: Scope & { anchor?: string } & CallOptions): Promise<Verification>;
}

const PAGE_ITEMS = 500;

function queryOf({ since, until, ...rest }: TimelineFilter & TimelineScope): Query {
  const moment = (value: TimelineFilter["since"]) => (value instanceof Date ? value.toISOString() : value);
  return { ...rest, since: moment(since), until: moment(until) };
}

/** `scope` fixes whose timeline it is. */
export function timelineOf(api: Api, scope: TimelineScope = {}): Timeline<TimelineScope> {
  const page: Timeline<TimelineScope>["page"] = ({ signal, ...options } = {}) =>
    api.json("listEvents", { query: queryOf({ ...options, ...scope }), signal });

  /** A name can pass to another machine, and "10m ago" moves on, so what has been read pins both for the rest. */
  function after(
    { cursor, machineId }: TimelineEvent,
    options: TimelineScope & TimelineOptions,
  ): TimelineFilter & TimelineScope {
    const byName = (scope.machine ?? options.machine) !== undefined && machineId !== null;
    return { cursor, ...(byName && { machine: machineId }), ...(options.order !== "newest" && { since: undefined }) };
  }

  async function* pages({ signal, ...options }: TimelineScope & TimelineOptions): AsyncGenerator<TimelineEvent> {
    let wanted = { ...options, ...scope, limit: PAGE_ITEMS };
    for (;;) {
      const { items, nextCursor } = await api.json<TimelinePage>("listEvents", { query: queryOf(wanted), signal });
      yield* items;
      const last = items.at(-1);
      if (nextCursor === null || !last) return;
      wanted = { ...wanted, ...after(last, options) };
    }
  }

  return {
    page,
    list: (options = {}) => listing(pages(options)),
    async *follow({ signal, ...options } = {}) {
      let wanted = { ...options, ...scope };
      const call = () => ({ query: { ...queryOf(wanted), follow: true }, signal });
      for await (const event of api.follow<TimelineEvent>("streamEvents", call, { isOver: (closed) => closed })) {
        wanted = { ...wanted, ...after(event, options) };
        yield event;
      }
    },
    verify: ({ signal, ...options } = {}) => api.json("verifyTimeline", { query: { ...options, ...scope }, signal }),
  };
}
