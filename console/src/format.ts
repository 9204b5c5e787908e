import { formatDuration, formatSize } from "../../src/contract/units.ts";

export { printable, printableLines } from "../../src/lib/printable.ts";
export { formatDuration, formatSize };

export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString()} ${noun}${amount === 1 ? "" : "s"}`;

export const cores = (amount: number): string => amount.toFixed(amount < 10 ? 2 : 1);

/** The currency is the operator's label, and need not be a code that browsers know. */
export function money(amount: number, currency: string): string {
  if (amount > 0 && amount < 0.0001) return `<${money(0.0001, currency)}`;
  const digits = amount === 0 || amount >= 0.1 ? 2 : amount >= 0.01 ? 3 : 4;
  if (!/^[A-Z]{3}$/.test(currency)) return `${amount.toFixed(digits)} ${currency}`;
  return amount.toLocaleString(undefined, { style: "currency", currency, minimumFractionDigits: digits });
}

export function fromNow(time: string, now: number): string {
  const seconds = (now - Date.parse(time)) / 1000;
  if (Math.abs(seconds) < 45) return "just now";
  const span = /^\d+\w/.exec(formatDuration(Math.max(60, Math.abs(seconds))))?.[0];
  return seconds > 0 ? `${span} ago` : `in ${span}`;
}

export const clock = (time: string | number, precision: "short" | "medium" = "medium"): string =>
  new Date(time).toLocaleTimeString(undefined, { timeStyle: precision, hourCycle: "h23" });

export const day = (time: string | number): string =>
  new Date(time).toLocaleDateString(undefined, { month: "short", day: "numeric" });

/** Only a plain first word changes: `key:ci` and `a.txt` are names. */
export const capital = (text: string): string =>
  text.replace(/^[a-z](?=[a-z]*[:,]?( |$))/, (first) => first.toUpperCase());
