// Values go into PostgreSQL, and come back, as they do with SQLite.
import pg from "pg";

const { BOOL, INT8, NUMERIC, TEXT, VARCHAR, BYTEA } = pg.types.builtins;

/** PostgreSQL's text cannot hold NUL. It is written as 01 01, and 01 as 01 02, which keeps the order of texts. */
export function toParameter(value: unknown): unknown {
  return typeof value === "string" ? value.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01") : value;
}

const fromText = (text: string): string => text.replaceAll("\x01\x01", "\0").replaceAll("\x01\x02", "\x01");

export const RESULT_TYPES = new pg.TypeOverrides();
for (const type of [INT8, NUMERIC]) RESULT_TYPES.setTypeParser(type, Number);
for (const type of [TEXT, VARCHAR]) RESULT_TYPES.setTypeParser(type, fromText);
RESULT_TYPES.setTypeParser(BOOL, (text) => Number(text === "t"));
RESULT_TYPES.setTypeParser(BYTEA, (text) => new Uint8Array(Buffer.from(text.slice("\\x".length), "hex")));
