import { type SelectQueryBuilder, sql } from "kysely";
import type { Page, PageQuery } from "../contract/api/values.ts";
import { BerthError } from "../contract/errors.ts";

/** The `seq` of the last row of the page before, if there was one. */
export function cursorOf({ cursor }: Pick<PageQuery, "cursor">): number | undefined {
  if (cursor === undefined) return undefined;
  if (/^\d{1,15}$/.test(cursor)) return Number(cursor);
  throw new BerthError("invalid_argument", "cursor is not one that this list gave out", {
    hint: "pass the nextCursor of the page before, or leave it out",
    field: "cursor",
  });
}

/** `rows` were fetched with a limit of one more than the page holds. */
export function toPage<Row extends { seq: number }>(rows: Row[], { limit }: PageQuery): Page<Row> {
  const items = rows.slice(0, limit);
  return { items, nextCursor: rows.length > limit ? String(items.at(-1)?.seq) : null };
}

/** The page of `rows` that `query` asks for, in the order of their `seq`. A join says in `by` whose that is. */
export async function readPage<Tables, From extends keyof Tables, Row extends { seq: number }>(
  rows: SelectQueryBuilder<Tables, From, Row>,
  query: PageQuery,
  { newestFirst = false, by = "seq" } = {},
): Promise<Page<Row>> {
  const seq = sql.ref<number>(by);
  const rest = newestFirst
    ? rows.where(seq, "<", cursorOf(query) ?? Number.MAX_SAFE_INTEGER).orderBy(seq, "desc")
    : rows.where(seq, ">", cursorOf(query) ?? 0).orderBy(seq);
  return toPage(await rest.limit(query.limit + 1).execute(), query);
}

export function mapPage<From, To>(page: Page<From>, present: (item: From) => To): Page<To> {
  return { ...page, items: page.items.map((item) => present(item)) };
}

export function timeOf(milliseconds: number): string;
export function timeOf(milliseconds: number | null): string | null;
export function timeOf(milliseconds: number | null): string | null {
  return milliseconds === null ? null : new Date(milliseconds).toISOString();
}
