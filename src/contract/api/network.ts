import { z } from "zod";
import { BerthError } from "../errors.ts";
import { NETWORK_MODES } from "../network/policy.ts";
import { parseRule } from "../network/rule.ts";
import type { Routes } from "./route.ts";
import { Time } from "./values.ts";

/** What the API refuses. docs/network.md and docs/secrets.md state each of these. */
export const NETWORK_LIMITS = {
  rulesPerMachine: 1000,
  grantsPerMachine: 64,
  rulesPerSecret: 32,
  secretsPerProject: 1000,
  secretBytes: 16 * 1024,
} as const;

/** Comes out in its canonical spelling. A malformed one throws its own error, which has the better hint. */
export function ruleList(field: string, most: number) {
  const canonical = (text: string): string => {
    try {
      return parseRule(text).text;
    } catch (error) {
      throw error instanceof BerthError
        ? new BerthError(error.code, error.message, { hint: error.hint, field })
        : error;
    }
  };
  return z
    .array(z.string().describe("[METHOD ]HOST[:PORT][/PATH], a CIDR with a port, or a preset such as @npm."))
    .max(most)
    .transform((rules) => [...new Set(rules.map(canonical))]);
}

const NAME = String.raw`[A-Za-z_][\w.-]{0,127}`;
export const SecretName = z
  .string()
  .regex(new RegExp(`^${NAME}$`), "must be 1 to 128 letters, digits and _ . -, starting with a letter or _");

/** The message quotes nothing: what was given here by mistake may be the value. */
export const GrantRequest = z
  .string()
  .regex(new RegExp(`^(${NAME}=)?${NAME}$`), "must be a secret's NAME, or VARIABLE=NAME");

const Mode = z.enum(NETWORK_MODES);

/** Part of creating and of updating a machine. */
export const NetworkSettings = z
  .strictObject({
    net: Mode.describe("Until this is set, a machine is closed, and its first rule or secret makes it `allowlist`."),
    allow: ruleList("allow", NETWORK_LIMITS.rulesPerMachine).describe("Rules to add."),
    deny: ruleList("deny", NETWORK_LIMITS.rulesPerMachine).describe("Rules to add. They win over all else."),
    secrets: z.array(GrantRequest).max(NETWORK_LIMITS.grantsPerMachine).describe("To grant: NAME, or VARIABLE=NAME."),
  })
  .partial();
export type NetworkSettings = z.output<typeof NetworkSettings>;

export const ChangeNetwork = NetworkSettings.extend({
  remove: ruleList("remove", NETWORK_LIMITS.rulesPerMachine)
    .optional()
    .describe("Rules to take out of both lists, before any is added."),
  revoke: z.array(SecretName).max(NETWORK_LIMITS.grantsPerMachine).optional().describe("Secrets to take away."),
}).meta({ id: "ChangeNetwork" });
export type ChangeNetwork = z.output<typeof ChangeNetwork>;

export const Grant = z
  .object({
    name: z.string(),
    variable: z.string().describe("Holds the placeholder in the machine."),
    placeholder: z.string(),
    hosts: z.array(z.string()),
    problem: z.string().nullable().describe("Why the secret is withheld, if it is."),
  })
  .meta({ id: "Grant" });
export type Grant = z.output<typeof Grant>;

export const NetworkPolicy = z
  .object({
    mode: Mode,
    allow: z.array(z.string()),
    deny: z.array(z.string()),
    secrets: z.array(Grant),
    environment: z
      .object({ name: z.string(), allow: z.array(z.string()), deny: z.array(z.string()) })
      .optional()
      .describe("Those of its rules that come from its environment."),
  })
  .meta({ id: "NetworkPolicy" });
export type NetworkPolicy = z.output<typeof NetworkPolicy>;

export const Denial = z
  .object({
    at: Time.describe("When it last happened."),
    count: z.int(),
    protocol: z.enum(["dns", "tcp", "tls", "http", "https"]),
    target: z.string().describe("[METHOD ]HOST[:PORT][/PATH], without the query."),
    reason: z.string(),
    hint: z.string().describe("What would lift it."),
  })
  .meta({ id: "Denial" });
export type Denial = z.output<typeof Denial>;

export const NetworkReport = NetworkPolicy.extend({ denials: z.array(Denial).describe("Newest first.") }).meta({
  id: "NetworkReport",
});
export type NetworkReport = z.output<typeof NetworkReport>;

export const networkRoutes = {
  getNetwork: {
    method: "GET",
    path: "/v1/machines/{machine}/network",
    summary: "A machine's mode, rules, secrets and recent denials. This does not wake it",
    response: NetworkReport,
  },
  changeNetwork: {
    method: "POST",
    path: "/v1/machines/{machine}/network",
    summary: "Change a machine's mode, rules and secrets in one step, also for its open connections",
    body: ChangeNetwork,
    response: NetworkPolicy,
  },
} as const satisfies Routes;
