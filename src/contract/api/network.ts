import { z } from "zod";
import { BerthError } from "../errors.ts";
import { NETWORK_MODES, WRITE_MODES } from "../network/policy.ts";
import { parseRule } from "../network/rule.ts";
import type { Routes } from "./route.ts";
import { duration, Time } from "./values.ts";

/** What the API refuses. docs/network.md and docs/secrets.md state each of these. */
export const NETWORK_LIMITS = {
  rulesPerMachine: 1000,
  grantsPerMachine: 64,
  rulesPerSecret: 32,
  secretsPerProject: 1000,
  secretBytes: 16 * 1024,
} as const;

/** Comes out in its canonical spelling. A malformed one throws its own error, which has the better hint. */
export function oneRule(field: string) {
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
    .string()
    .describe("[METHOD ]HOST[:PORT][/PATH], a CIDR with a port, or a preset such as @npm.")
    .transform(canonical);
}

export function ruleList(field: string, most: number) {
  return z
    .array(oneRule(field))
    .max(most)
    .transform((rules) => [...new Set(rules)]);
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
const Writes = z.enum(WRITE_MODES);

const treatment = {
  writes: Writes.describe("`pass` only records, `once` replays repeats, `ask` holds for approval, `deny` refuses."),
  identity: z
    .array(z.string().regex(/^[!-+\--~]{1,200}$/, "must be a field's name, a dotted path, or header:NAME"))
    .max(32)
    .describe("Fields of the body or the query whose values tell one write from another."),
  treatAs: z.enum(["read", "write"]).describe("Overrides what the method and the known reads say."),
  idempotent: z.boolean().describe("Doing it twice is the same as doing it once, as with PUT."),
  honoursKey: z.boolean().describe("The upstream does a request once for each Idempotency-Key."),
};

const SetWriteRule = z
  .strictObject({
    ...treatment,
    window: duration(1, 30 * 86_400).describe("How long a write with no key can be matched. By default, 24h."),
    wait: duration(0, 3600).describe("How long a held request waits for a decision. By default, 20s."),
  })
  .partial()
  .extend({ rule: oneRule("writeRules") })
  .refine((rule) => Object.keys(rule).length > 1, "must have a setting beside rule");

const WriteRule = z
  .object({ ...treatment, window: z.number().describe("Seconds."), wait: z.number().describe("Seconds.") })
  .partial()
  .extend({ rule: z.string() })
  .meta({ id: "WriteRule" });

/** Part of creating and of updating a machine. */
export const NetworkSettings = z
  .strictObject({
    net: Mode.describe("Until this is set, a machine is closed, and its first rule or secret makes it `allowlist`."),
    allow: ruleList("allow", NETWORK_LIMITS.rulesPerMachine).describe("Rules to add."),
    deny: ruleList("deny", NETWORK_LIMITS.rulesPerMachine).describe("Rules to add. They win over all else."),
    secrets: z.array(GrantRequest).max(NETWORK_LIMITS.grantsPerMachine).describe("To grant: NAME, or VARIABLE=NAME."),
    writes: Writes.nullable().describe("For writes to any host, where no write rule says otherwise. Null lifts it."),
    writeRules: z
      .array(SetWriteRule)
      .max(NETWORK_LIMITS.rulesPerMachine)
      .describe("How writes are treated, merged into any for the same rule. These allow nothing."),
  })
  .partial();
export type NetworkSettings = z.output<typeof NetworkSettings>;

export const ChangeNetwork = NetworkSettings.extend({
  remove: ruleList("remove", NETWORK_LIMITS.rulesPerMachine)
    .optional()
    .describe("Rules to take out of `allow`, `deny` and `writeRules`, before any is added."),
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
    writes: Writes.nullable(),
    writeRules: z.array(WriteRule),
    environment: z
      .object({
        name: z.string(),
        allow: z.array(z.string()),
        deny: z.array(z.string()),
        writes: Writes.nullable(),
        writeRules: z.array(WriteRule),
      })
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
