import { z } from "zod";
import { dictionary } from "../dictionary.ts";
import { EVAL_LIMITS } from "../eval.ts";
import { MiB } from "../units.ts";
import { NETWORK_LIMITS, ruleList } from "./network.ts";
import type { Routes } from "./route.ts";
import { duration, size, text, Variables } from "./values.ts";

export const EvalPath = text(EVAL_LIMITS.pathBytes).refine(
  (path) => path.split("/").every((part) => !["", ".", ".."].includes(part)),
  "must be a relative path such as data/in.csv, without . or ..",
);

export const EvalFile = z
  .union([z.string(), z.strictObject({ base64: z.base64() })], 'must be text, or { "base64": ... }')
  .describe("Text, or bytes that are not UTF-8.");
export type EvalFile = z.output<typeof EvalFile>;

export const Evaluate = z
  .strictObject({
    bash: z.string().optional().describe("A Bash script. Give this or `ts`."),
    ts: z.string().optional().describe("TypeScript or JavaScript. Its last expression is the result's `value`."),
    files: dictionary(EvalPath, EvalFile)
      .refine((files) => Object.keys(files).length <= EVAL_LIMITS.files, `must be at most ${EVAL_LIMITS.files} files`)
      .optional()
      .describe("What the working directory holds at the start."),
    stdin: z.string().optional(),
    env: Variables.optional(),
    timeout: duration(0.1, EVAL_LIMITS.timeout).optional(),
    memory: size(16 * MiB, EVAL_LIMITS.memory).optional(),
    allow: ruleList("allow", NETWORK_LIMITS.rulesPerMachine).optional().describe("Without any, it has no network."),
    deny: ruleList("deny", NETWORK_LIMITS.rulesPerMachine).optional(),
  })
  .meta({ id: "Evaluate" });
export type Evaluate = z.output<typeof Evaluate>;

export const EvalResult = z
  .object({
    exitCode: z.int().describe("124 if its time ran out, and 137 if its memory did."),
    stdout: z.string(),
    stderr: z.string(),
    truncated: z.boolean().describe("Output past the limit was dropped."),
    value: z.unknown().optional().describe("The value of TypeScript's last expression, as JSON."),
    files: dictionary(z.string(), EvalFile).describe("Those that it added or changed."),
    deleted: z.array(z.string()),
    timedOut: z.boolean(),
    reason: z.string().nullable().describe("Which limit ended it, if one did."),
    denied: z.array(z.string()).describe("What the gateway refused it."),
    duration: z.number().describe("Seconds."),
  })
  .meta({ id: "EvalResult" });
export type EvalResult = z.output<typeof EvalResult>;

export const evalRoutes = {
  evaluate: {
    method: "POST",
    path: "/v1/eval",
    summary: "Run Bash or TypeScript with no machine",
    body: Evaluate,
    response: EvalResult,
  },
} as const satisfies Routes;
