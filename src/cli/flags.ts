import { InvalidArgumentError } from "commander";

export const JSON_FLAG = ["--json", "print the result as JSON"] as const;

export interface JsonFlag {
  json?: boolean;
}

type Pairs = Record<string, string>;

/** Parses each `--label K=V`. */
export function addPair(text: string, pairs: Pairs = {}): Pairs {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("It must be KEY=VALUE.");
  return { ...pairs, [text.slice(0, at)]: text.slice(at + 1) };
}

/** Parses each `-e K=V`. A bare `-e K` passes on this shell's value, which keeps it out of the process list. */
export function addVariable(text: string, pairs: Pairs = {}): Pairs {
  if (text.includes("=")) return addPair(text, pairs);
  const value = process.env[text];
  if (value === undefined) throw new InvalidArgumentError("It must be NAME=VALUE, or a variable that is set here.");
  return { ...pairs, [text]: value };
}

export function addItem(text: string, items: string[] = []): string[] {
  return [...items, text];
}

export function number(text: string): number {
  if (!/^\d*\.?\d+$/.test(text)) throw new InvalidArgumentError("It must be a positive number.");
  return Number(text);
}

/** The server parses durations, so that every client takes the same ones. */
export function durationOrNever(text: string | undefined): string | null | undefined {
  return text === "never" ? null : text;
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}
