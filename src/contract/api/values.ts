// Values that many routes share. Each message completes the sentence "FIELD ...".
import { z } from "zod";
import { dictionary } from "../dictionary.ts";
import { LIMITS } from "../limits.ts";
import { formatDuration, formatSize, parseDuration, parseSize } from "../units.ts";

/** Ids look like `m-0h3k9x2m7q4w8r5t`: a kind, and 80 random bits. They are valid DNS labels. */
export const ID_PATTERN = /^[a-z]{1,3}-[0-9a-hjkmnp-tv-z]{16}$/;

export const Name = z
  .string()
  .regex(
    /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
    "must be 1 to 63 lower-case letters, digits and hyphens, with no hyphen at either end",
  )
  .refine((name) => !ID_PATTERN.test(name), "must not have the form of an id");

export const Time = z.iso.datetime();

/** Text that can be handed to the kernel. */
export function text(maxBytes: number): z.ZodString {
  return z
    .string()
    .refine((value) => !value.includes("\0"), "must not contain a NUL character")
    .refine((value) => new TextEncoder().encode(value).length <= maxBytes, `must be at most ${maxBytes} bytes long`);
}

/** A name or an id. */
export const Reference = text(200).min(1, "must not be empty");

export const GuestPath = text(LIMITS.pathBytes)
  .min(1, "must not be empty")
  .describe("A path in the machine. A relative one starts at the user's home directory.");

export const UserName = z
  .string()
  .regex(/^[\w][\w.$-]{0,31}(:[\w][\w.$-]{0,31})?$/, "must be a user's name or id, optionally with :GROUP");

type Quantity = z.ZodType<number, string | number>;

function quantity(options: {
  parse(text: string): number | undefined;
  format(amount: number): string;
  example: string;
  min: number;
  max: number;
}): Quantity {
  const { example, min, max } = options;
  return z.union([z.string(), z.number()], `must be ${example}`).transform((value, context) => {
    const amount = typeof value === "number" ? value : options.parse(value);
    if (amount !== undefined && amount >= min && amount <= max) return amount;
    const wanted = amount === undefined ? example : `between ${options.format(min)} and ${options.format(max)}`;
    context.addIssue({ code: "custom", message: `must be ${wanted}, not ${JSON.stringify(value).slice(0, 40)}` });
    return z.NEVER;
  });
}

export function size(min: number, max = Number.MAX_SAFE_INTEGER): Quantity {
  return quantity({ parse: parseSize, format: formatSize, example: "a size such as 512M or 2G", min, max })
    .transform(Math.round)
    .describe("Bytes, or a size such as 512M or 2G.");
}

export function duration(min: number, max = 3650 * 86_400): Quantity {
  const example = "a duration such as 90s, 10m, 1h30m or 7d";
  return quantity({ parse: parseDuration, format: formatDuration, example, min, max }).describe(
    `Seconds, or ${example}.`,
  );
}

function bounded<Value extends z.ZodType>(key: z.ZodString, value: Value, max: number) {
  return dictionary(key, value).refine(
    (entries) => Object.keys(entries).length <= max,
    `must have at most ${max} entries`,
  );
}

const LabelKey = z
  .string()
  .regex(/^[A-Za-z0-9][\w./-]{0,62}$/, "must have a key of 1 to 63 letters, digits and . _ / -");
const VariableName = z
  .string()
  .regex(/^[A-Za-z_][\w.-]{0,254}$/, "must be a variable name such as NODE_ENV")
  // Variables pass through libraries that would drop this one.
  .refine((name) => name !== "__proto__", "is a name that Berth cannot pass on");

export const Labels = bounded(LabelKey, text(1024), LIMITS.labels);
export const LabelChanges = bounded(LabelKey, text(1024).nullable(), LIMITS.labels);
export const Variables = bounded(VariableName, text(LIMITS.argumentBytes - 256), LIMITS.variables);
export const VariableChanges = bounded(VariableName, text(LIMITS.argumentBytes - 256).nullable(), LIMITS.variables);

// A query string holds only text.
export const Flag = z.stringbool("must be true or false");
export const Count = z.coerce
  .number({ error: ({ code }) => (code === "invalid_type" ? "must be a whole number" : undefined) })
  .int()
  .min(0);

export const LabelFilter = z
  .preprocess(
    (value) => (typeof value === "string" ? [value] : value),
    z.array(z.string().regex(/^[A-Za-z0-9][\w./-]{0,62}(=[^\0]*)?$/, "must be KEY=VALUE or KEY")).max(LIMITS.labels),
  )
  .describe("KEY=VALUE, or KEY for any value. Repeat it to require several.");

export const PageQuery = z.strictObject({
  cursor: z.string().max(8192).optional().describe("The `nextCursor` of the page before."),
  limit: Count.min(1).max(LIMITS.pageItems).default(100),
});
export type PageQuery = z.output<typeof PageQuery>;

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

export function page<Item extends z.ZodType>(item: Item) {
  return z.object({ items: z.array(item), nextCursor: z.string().nullable() });
}

export const Problem = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    code: z.string().describe("Stable. docs/api.md lists the codes."),
    hint: z.string().describe("What to do next."),
    field: z.string().optional().describe("The input at fault."),
  })
  .meta({ id: "Problem", description: "RFC 9457, sent as application/problem+json." });
export type Problem = z.output<typeof Problem>;
