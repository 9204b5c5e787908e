import { printable } from "../../lib/printable.ts";

/** Made on first use: it loads locale data, which would slow the start of every command. */
let plain: Intl.NumberFormat | undefined;

function cell(value: string | number): string {
  plain ??= new Intl.NumberFormat("en-US", { useGrouping: false, maximumFractionDigits: 9 });
  if (typeof value === "number") return plain.format(value);
  // A spreadsheet runs text that starts like a formula, quoted or not. So it does after a semicolon, in some countries.
  const text = printable(value).replace(/(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g, "$1'");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** RFC 4180, with one line for each row. Numbers have no exponent. */
export function csv(rows: (string | number)[][]): string {
  return rows.map((row) => `${row.map(cell).join(",")}\r\n`).join("");
}
