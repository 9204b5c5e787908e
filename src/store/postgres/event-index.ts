// The event index on PostgreSQL. Its own text search knows URLs and paths as single words, and forgets positions in a
// long text, so words are cut here, as SQLite's tokenizer cuts them.
import { hash } from "node:crypto";
import { type Kysely, sql } from "kysely";
import type { Tables } from "../tables.ts";

type Database = Kysely<Tables>;

export interface Entry {
  seq: number;
  words: string;
  tokens: string[];
}

export interface Search {
  phrases: string[];
  /** One of each list must be present. */
  tokens: string[][];
  above: number;
  below: number;
  newestFirst: boolean;
  limit: number;
}

/** An index entry has a largest size. */
const LONGEST_WORD = 64;

function wordsIn(text: string): string[] {
  const plain = text
    .toLowerCase()
    .replace(/\p{sc=Latin}/gu, (letter) => letter.normalize("NFD"))
    .replace(/[\u0300-\u036f]/g, "")
    .replaceAll("ς", "σ");
  const words = plain.match(/[\p{L}\p{N}\p{Co}]+/gu) ?? [];
  return words.map((word) => (word.length > LONGEST_WORD ? hash("sha256", word) : word));
}

const asTag = (token: string): string => `#${token}`;
const inOrder = (words: string[]): string => ` ${words.join(" ")} `;
const list = (terms: string[]) => sql`string_to_array(${[...new Set(terms)].join(" ")}, ' ')`;

export async function createIndex(db: Database): Promise<void> {
  await sql`create table "eventIndex" (
    rowid bigint primary key references events (seq) on delete cascade on update cascade,
    terms text[] collate "C" not null,
    words text collate "C" not null
  )`.execute(db);
  await sql`create index "eventIndex_terms" on "eventIndex" using gin (terms)`.execute(db);
}

export async function add(db: Database, entries: Entry[]): Promise<void> {
  const rows = entries.map((entry) => {
    const words = wordsIn(entry.words);
    return sql`(${entry.seq}, ${list([...words, ...entry.tokens.map(asTag)])}, ${inOrder(words)})`;
  });
  if (rows.length > 0) await sql`insert into "eventIndex" (rowid, terms, words) values ${sql.join(rows)}`.execute(db);
}

export async function search(db: Database, query: Search): Promise<number[]> {
  const phrases = query.phrases.map(wordsIn);
  const conditions = [
    sql`rowid > ${query.above} and rowid < ${query.below}`,
    ...(phrases.length > 0 ? [sql`terms @> ${list(phrases.flat())}`] : []),
    ...phrases.filter((words) => words.length > 1).map((words) => sql`strpos(words, ${inOrder(words)}) > 0`),
    ...query.tokens.map((tokens) => sql`terms && ${list(tokens.map(asTag))}`),
  ];
  const { rows } = await sql<{ seq: number }>`
    select rowid as seq from "eventIndex" where ${sql.join(conditions, sql` and `)}
    order by rowid ${sql.raw(query.newestFirst ? "desc" : "asc")} limit ${query.limit}`.execute(db);
  return rows.map(({ seq }) => seq);
}
