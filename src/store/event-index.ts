// Finds events by their words and their tags. SQLite does it with FTS5, and PostgreSQL in postgres/event-index.ts.
// The index is filled behind the events, so that recording one does not pay for it.
import { hash } from "node:crypto";
import { type Kysely, sql } from "kysely";
import { isPostgres } from "./dialect.ts";
import * as postgres from "./postgres/event-index.ts";
import type { Tables } from "./tables.ts";

type Database = Kysely<Tables>;

export interface IndexEntry {
  seq: number;
  words: string;
  /** Any text, matched whole. */
  tags: string[];
}

export interface IndexQuery {
  /** Each of its words must appear. No character has a special meaning. */
  text?: string | undefined;
  /** One tag of each list must be present. */
  tags: string[][];
  /** Both are exclusive. */
  above: number;
  below: number;
  newestFirst: boolean;
  limit: number;
}

/** These scripts put no spaces between words, so each character counts as one. */
const spaced = (text: string): string => text.replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]/gu, " $& ");
const token = (tag: string): string => hash("sha256", tag).slice(0, 20);

export async function createEventIndex(db: Database): Promise<void> {
  if (isPostgres(db)) return postgres.createIndex(db);
  await sql`create virtual table "eventIndex" using fts5(
    words, tags, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
  )`.execute(db);
  await sql`create trigger "eventIndex_forget" after delete on events begin
    delete from "eventIndex" where rowid = old.seq;
  end`.execute(db);
}

/** Events are added in order, so every one up to this is in. */
export async function lastIndexed(db: Database): Promise<number> {
  const { rows } = await sql<{ seq: number }>`select rowid as seq from "eventIndex" order by 1 desc limit 1`.execute(
    db,
  );
  return rows[0]?.seq ?? 0;
}

export async function addToIndex(db: Database, entries: IndexEntry[]): Promise<void> {
  const rows = entries.map(({ seq, words, tags }) => ({ seq, words: spaced(words), tokens: tags.map(token) }));
  if (isPostgres(db)) return postgres.add(db, rows);
  for (const { seq, words, tokens } of rows) {
    await sql`insert into "eventIndex" (rowid, words, tags) values (${seq}, ${words}, ${tokens.join(" ")})`.execute(db);
  }
}

/** The `seq` of each match. On SQLite the cost follows `limit`, since matches come in the index's own order. */
export async function searchIndex(db: Database, query: IndexQuery): Promise<number[]> {
  // What is joined by punctuation, such as a path, must appear in that order. A quote is punctuation too.
  const phrases = (query.text ?? "")
    .split(/\s+/)
    .map((word) => spaced(word.replace(/["\p{Cc}\p{Cs}]/gu, " ")))
    .filter((word) => /[\p{L}\p{N}]/u.test(word));
  if (query.text !== undefined && phrases.length === 0) return [];
  const tokens = query.tags.map((tags) => tags.map(token));
  if (isPostgres(db)) return postgres.search(db, { ...query, phrases, tokens });
  const match = [
    ...phrases.map((phrase) => `words : "${phrase}"`),
    ...tokens.map((any) => `tags : (${any.map((each) => `"${each}"`).join(" OR ")})`),
  ].join(" AND ");
  // Numbers are bound as floating point, which FTS5 would not use as bounds.
  const { rows } = await sql<{ seq: number }>`
    select rowid as seq from "eventIndex"
    where "eventIndex" match ${match} and rowid > ${BigInt(query.above)} and rowid < ${BigInt(query.below)}
    order by rowid ${sql.raw(query.newestFirst ? "desc" : "asc")} limit ${query.limit}`.execute(db);
  return rows.map(({ seq }) => seq);
}
