import type { TimelineEvent, TimelineFilter, TimelineScope } from "@berth/sdk";
import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { berth } from "../api/client.ts";
import { EVERY, ONCE } from "../api/queries.ts";

const PAGE = 200;
/** With more than this since the page was opened, it starts again from the newest. */
const MOST_FRESH = 2000;

/** Oldest first. The past is read once, page by page, and only what is new is asked for again. */
export function useEvents(filter: TimelineScope & TimelineFilter) {
  const past = useInfiniteQuery({
    queryKey: ["timeline", filter],
    queryFn: ({ pageParam: cursor, signal }) =>
      berth.timeline.page({ ...filter, order: "newest", limit: PAGE, cursor, signal }),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ nextCursor }) => nextCursor,
    ...ONCE,
  });

  const start = past.data?.pages[0]?.latestCursor;
  const fresh = useQuery({
    queryKey: ["timeline", filter, start],
    async queryFn({ client, queryKey, signal }) {
      const { events = [], cursor = start } =
        client.getQueryData<{ events: TimelineEvent[]; cursor: string }>(queryKey) ?? {};
      if (events.length > MOST_FRESH) void past.refetch();
      const { items, nextCursor, latestCursor } = await berth.timeline.page({ ...filter, cursor, limit: PAGE, signal });
      return { events: items.length > 0 ? [...events, ...items] : events, cursor: nextCursor ?? latestCursor };
    },
    enabled: start !== undefined,
    refetchInterval: EVERY.moment,
    structuralSharing: false,
    gcTime: 0,
  }).data?.events;

  const data = useMemo(
    () => past.data && [...past.data.pages.flatMap(({ items }) => items).reverse(), ...(fresh ?? [])],
    [past.data, fresh],
  );
  return { data, error: past.error, refetch: past.refetch, loadOlder: past.hasNextPage && past.fetchNextPage };
}
