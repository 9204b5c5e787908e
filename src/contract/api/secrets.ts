import { z } from "zod";
import { NETWORK_LIMITS, ruleList } from "./network.ts";
import type { Routes } from "./route.ts";
import { PageQuery, page, Time, text } from "./values.ts";

export const Secret = z
  .object({
    id: z.string(),
    name: z.string(),
    hosts: z.array(z.string()).describe("The rules under which the placeholder is swapped for the value."),
    placeholder: z.string().describe("What machines hold instead. It never changes."),
    machines: z.array(z.string()).describe("The names of the machines that it is granted to."),
    problem: z.string().nullable().describe("Why it is withheld from them, if it is."),
    createdAt: Time,
    updatedAt: Time,
  })
  .meta({ id: "Secret" });
export type Secret = z.output<typeof Secret>;

const Value = z
  .string()
  .overwrite((value) => value.replace(/\r?\n$/, ""))
  .pipe(
    text(NETWORK_LIMITS.secretBytes)
      .min(1)
      .refine(
        (value) => !/[\p{Cc}\p{Cs}]/u.test(value),
        "must be one line with no control characters, to go in a header",
      )
      .refine((value) => !/^ | $/.test(value), "must not begin or end with a space, which a header would lose"),
  );

export const SetSecret = z
  .strictObject({
    value: Value.describe("Never returned. One newline at its end is dropped."),
    hosts: ruleList("hosts", NETWORK_LIMITS.rulesPerSecret)
      .optional()
      .describe("Needed for a new secret. If left out, it stays bound as it was."),
  })
  .meta({ id: "SetSecret" });
export type SetSecret = z.output<typeof SetSecret>;

export const secretRoutes = {
  // Not a POST, so no fingerprint of the value is ever stored. A repeat does no harm.
  setSecret: {
    method: "PUT",
    path: "/v1/secrets/{secret}",
    summary: "Store or rotate a secret. Machines use the new value from their next request",
    body: SetSecret,
    response: Secret,
  },
  listSecrets: {
    method: "GET",
    path: "/v1/secrets",
    summary: "List secrets, without their values",
    query: PageQuery,
    response: page(Secret),
  },
  deleteSecret: {
    method: "DELETE",
    path: "/v1/secrets/{secret}",
    summary: "Delete a secret, and take it from every machine",
  },
} as const satisfies Routes;
