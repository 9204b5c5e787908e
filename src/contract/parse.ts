import type { z } from "zod";
import { BerthError } from "./errors.ts";

/** The closest of `known` to a misspelt word, if any is close. */
function suggest(word: string, known: readonly string[]): string | undefined {
  const fold = (text: string): string => text.toLowerCase().replace(/[-_]/g, "");
  const ranked = known.map((candidate) => ({ candidate, cost: distance(fold(word).slice(0, 64), fold(candidate)) }));
  const best = ranked.sort((a, b) => a.cost - b.cost)[0];
  return best && best.cost <= Math.min(2, Math.ceil(word.length / 3)) ? best.candidate : undefined;
}

function distance(a: string, b: string): number {
  // Two neighbours that changed places are one slip.
  const at = a.split("").findIndex((letter, index) => letter !== b[index]);
  if (at >= 0 && b === a.slice(0, at) + a.charAt(at + 1) + a.charAt(at) + a.slice(at + 2)) return 1;
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min((next[j] ?? 0) + 1, (row[j + 1] ?? 0) + 1, (row[j] ?? 0) + (a[i] === b[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length] ?? 0;
}

const KINDS: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
  record: "an object",
};

/** Completes the sentence "FIELD ..." for the checks that bring no message of their own. */
function describe(issue: z.core.$ZodRawIssue): string | undefined {
  const unit = "origin" in issue ? { array: " items", string: " characters" }[String(issue.origin)] : undefined;
  switch (issue.code) {
    case "invalid_type":
      return issue.input === undefined ? "is required" : `must be ${KINDS[issue.expected] ?? issue.expected}`;
    case "too_small":
      if (unit && issue.minimum === 1) return "must not be empty";
      return `must ${unit ? "have" : "be"} at least ${issue.minimum}${unit ?? ""}`;
    case "too_big":
      return `must ${unit ? "have" : "be"} at most ${issue.maximum}${unit ?? ""}`;
    case "invalid_value":
      return `must be one of ${issue.values.map(String).join(", ")}`;
    case "invalid_key":
      return issue.issues[0]?.message;
    case "invalid_union":
      return "does not have a form that is accepted";
    case "unrecognized_keys": {
      const known = issue.inst && "shape" in issue.inst ? Object.keys(issue.inst.shape as object) : [];
      const meant = suggest(issue.keys[0] ?? "", known);
      return `is not known here${meant ? `; did you mean ${meant}?` : ""}`;
    }
    default:
      return undefined;
  }
}

/** A misspelt key explains a missing one. Of a value with a short and a long form, the mistake is in the form that it took. */
function mostTelling(issues: z.core.$ZodIssue[]): z.core.$ZodIssue | undefined {
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  if (issue?.code !== "invalid_union") return issue;
  const taken = issue.errors.filter(([first]) => first?.code !== "invalid_type" || first.path.length > 0);
  const inner = taken.length === 1 ? mostTelling(taken.flat()) : undefined;
  return inner ? { ...inner, path: [...issue.path, ...inner.path] } : issue;
}

/** Parses input at the edge. A failure names the field, or `subject` if the whole of it is wrong. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  about: { subject: string; hint: string },
): z.output<Schema> {
  const result = schema.safeParse(input, { error: describe });
  if (result.success) return result.data;
  const issue = mostTelling(result.error.issues);
  const path = [...(issue?.path ?? []), ...(issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [])];
  const field = path.map(String).join(".").slice(0, 200);
  throw new BerthError("invalid_argument", `${field || about.subject} ${issue?.message}`, {
    hint: about.hint,
    ...(field && { field }),
  });
}
