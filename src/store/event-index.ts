// Finds events by their words and their tags. This is the one part of the timeline that is written for SQLite (FTS5).
// The index holds no text, and is filled behind the events, so that recording one does not pay for it.
import { hash } from "node:crypto";
import { type Kysely, sql } from "kysely";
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
  for (const { seq, words, tags } of entries) {
    const tokens = tags.map(token).join(" ");
    await sql`insert into "eventIndex" (rowid, words, tags) values (${seq}, ${spaced(words)}, ${tokens})`.execute(db);
  }
}

/** The `seq` of each match. The cost follows `limit`, since matches come in the index's own order. */
export async function searchIndex(db: Database, query: IndexQuery): Promise<number[]> {
  // What is joined by punctuation, such as a path, must appear in that order. A quote is punctuation too.
  const phrases = (query.text ?? "")
    .split(/\s+/)
    .map((word) => spaced(word.replace(/["\p{Cc}\p{Cs}]/gu, " ")))
    .filter((word) => /[\p{L}\p{N}]/u.test(word));
  if (query.text !== undefined && phrases.length === 0) return [];
  const match = [
    ...phrases.map((phrase) => `words : "${phrase}"`),
    ...query.tags.map((tags) => `tags : (${tags.map((tag) => `"${token(tag)}"`).join(" OR ")})`),
  ].join(" AND ");
  // Numbers are bound as floating point, which FTS5 would not use as bounds.
  const { rows } = await sql<{ seq: number }>`
    select rowid as seq from "eventIndex"
    where "eventIndex" match ${match} and rowid > ${BigInt(query.above)} and rowid < ${BigInt(query.below)}
    order by rowid ${sql.raw(query.newestFirst ? "desc" : "asc")} limit ${query.limit}`.execute(db);
  return rows.map(({ seq }) => seq);
}
