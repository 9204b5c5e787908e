import { type Kysely, sql } from "kysely";
import { isPostgres } from "../dialect.ts";
import type { Tables } from "../tables.ts";

// jsonb refuses NUL and half a surrogate pair anywhere in a document. They become what they do in a text column.
const JSON_EXTRACT = String.raw`
  create function json_extract(document text, path text) returns text language sql immutable as $$
    select jsonb_path_query_first(
      regexp_replace(
        replace(replace(replace(document, '\\', '\u005c'), '\u0001', '\u0001\u0002'), '\u0000', '\u0001\u0001'),
        '\\ud[89a-f]..', '\\ufffd', 'g'
      )::jsonb,
      path::jsonpath
    ) #>> '{}'
  $$`;

/** Gives PostgreSQL the function by which SQLite reads a text out of JSON. */
export async function jsonFunctions(db: Kysely<Tables>): Promise<void> {
  if (isPostgres(db)) await sql.raw(JSON_EXTRACT).execute(db);
}
