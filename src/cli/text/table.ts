import { printable } from "../../lib/printable.ts";
import type { JsonFlag } from "../flags.ts";
import { print, printJson, progress } from "./print.ts";

/** Each column's heading, and how to fill it. */
export type Columns<Row> = Record<string, (row: Row) => string | number | null>;

/** Aligned with spaces and without borders, so that `grep` and `awk` can read it. */
export function table<Row>(rows: readonly Row[], columns: Columns<Row>): string[] {
  const cells = rows.map((row) => Object.values(columns).map((cell) => printable(String(cell(row) ?? "")) || "-"));
  const lines = [Object.keys(columns), ...cells];
  const widths = Object.keys(columns).map((_, at) =>
    lines.reduce((widest, line) => Math.max(widest, line[at]?.length ?? 0), 0),
  );
  return lines.map((line) =>
    line
      .map((cell, at) => cell.padEnd(widths[at] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}

/** A listing: a JSON array, or a table. `none` is said to a person when it is empty. */
export async function printListing<Row>(rows: Row[], flags: JsonFlag, shape: { columns: Columns<Row>; none?: string }) {
  if (flags.json) return printJson(rows);
  await print(table(rows, shape.columns));
  if (rows.length === 0 && shape.none) progress(shape.none);
}
