import { z } from "zod";
import { Machine } from "./machines.ts";
import { oneRule } from "./network.ts";
import type { Routes } from "./route.ts";
import { Flag, PageQuery, page, Reference, Time, text } from "./values.ts";

export const EffectState = z.enum(["held", "sent", "failed", "unknown", "rejected"]);
export type EffectState = z.output<typeof EffectState>;

export const Hold = z.enum(["ask", "unknown", "restored", "speculative", "overwritten"]);
export type Hold = z.output<typeof Hold>;

const Headers = z.array(z.object({ name: z.string(), value: z.string() }));

export const Effect = z
  .object({
    id: z.string(),
    taskId: z.string(),
    machineId: z.string(),
    machineName: z.string(),
    state: EffectState,
    inFlight: z.boolean().describe("It is `unknown` only because the upstream has yet to answer."),
    pending: z.boolean().describe("Its request is stored, and waits for `approve`, `reject` or `keep`."),
    hold: Hold.nullable().describe("Why it was held, if it ever was."),
    method: z.string(),
    target: z.string().describe("HOST:PORT/PATH, without the query."),
    status: z.int().nullable().describe("Of the upstream's response."),
    reason: z.string().nullable().describe("Why it is in this state, unless it is `sent`."),
    matchedBy: z.enum(["identity", "key", "content"]).describe("What tells a repeat of it."),
    replays: z.int().describe("How many repeats were given its response."),
    repeats: z.string().nullable().describe("The effect of unknown outcome that this one tries again."),
    decidedBy: z.string().nullable(),
    request: z
      .object({ url: z.string(), headers: Headers, body: z.string(), truncated: z.boolean() })
      .nullable()
      .describe(
        "For reading, with credentials blanked. It is a machine's text. Null once erased, or if the vault is locked.",
      ),
    createdAt: Time,
    sentAt: Time.nullable(),
  })
  .meta({ id: "Effect" });
export type Effect = z.output<typeof Effect>;

export const EffectQuery = PageQuery.extend({
  machine: Reference.optional().describe(
    "The ledger of this machine's task. The id of a deleted one gives its own effects.",
  ),
  own: Flag.optional().describe("With `machine`: only what that machine made, in whichever task."),
  task: Reference.optional(),
  state: EffectState.optional(),
  pending: Flag.optional().describe("Only those that wait for a decision."),
  order: z.enum(["oldest", "newest"]).optional().describe("Which come first. By default, the oldest."),
});
export type EffectQuery = z.output<typeof EffectQuery>;

export const Approve = z
  .strictObject({
    always: z.boolean().optional().describe("Also set this method and path to `once` on its machine."),
    rule: oneRule("rule").optional().describe("As `always`, for all that this rule covers."),
  })
  .meta({ id: "Approve" });
export type Approve = z.output<typeof Approve>;

export const Reject = z
  .strictObject({ reason: text(500).optional().describe("The machine is told this.") })
  .meta({ id: "Reject" });
export type Reject = z.output<typeof Reject>;

export const Keep = z
  .strictObject({
    discardHeld: z.boolean().optional().describe("Reject its held writes in place of sending them."),
    rmSiblings: z.boolean().optional().describe("Also delete the forks that lost."),
  })
  .meta({ id: "Keep" });
export type Keep = z.output<typeof Keep>;

export const KeepResult = z
  .object({
    machine: Machine,
    effects: z.array(Effect).describe("What became of the writes that it held, in order."),
    siblings: z.array(z.string()).describe("The names of the forks that lost."),
  })
  .meta({ id: "KeepResult" });
export type KeepResult = z.output<typeof KeepResult>;

export const LedgerStatus = z
  .object({
    gapSince: Time.nullable().describe("After a restore: when the back-up was taken. Until acknowledged, `once` asks."),
  })
  .meta({ id: "LedgerStatus" });
export type LedgerStatus = z.output<typeof LedgerStatus>;

export const SetWebhook = z
  .strictObject({
    url: z
      .url({ protocol: /^https?$/, error: "must be an http:// or https:// URL" })
      .max(2000)
      .refine((url) => !URL.parse(url)?.username && !URL.parse(url)?.password, "must not hold a user or a password"),
  })
  .meta({ id: "SetWebhook" });
export type SetWebhook = z.output<typeof SetWebhook>;

export const Webhook = z
  .object({
    url: z.string(),
    createdAt: Time,
    lastAt: Time.nullable().describe("When it was last called."),
    lastError: z.string().nullable().describe("Why that call failed, if it did."),
  })
  .meta({ id: "Webhook" });
export type Webhook = z.output<typeof Webhook>;

export const effectRoutes = {
  listEffects: {
    method: "GET",
    path: "/v1/effects",
    summary: "List the project's effects, oldest first",
    query: EffectQuery,
    response: page(Effect),
  },
  getEffect: { method: "GET", path: "/v1/effects/{effect}", summary: "Describe an effect", response: Effect },
  approveEffect: {
    method: "POST",
    path: "/v1/effects/{effect}/approve",
    summary: "Send a held write, once, and wait for its outcome",
    body: Approve,
    response: Effect,
  },
  rejectEffect: {
    method: "POST",
    path: "/v1/effects/{effect}/reject",
    summary: "See that a held write is never sent",
    body: Reject,
    response: Effect,
  },
  keepMachine: {
    method: "POST",
    path: "/v1/machines/{machine}/keep",
    summary: "Send a speculative fork's writes in order, reject its siblings', and make it an ordinary machine",
    body: Keep,
    response: KeepResult,
  },
  getLedger: {
    method: "GET",
    path: "/v1/ledger",
    summary: "Whether the ledger has a gap, from a restore",
    response: LedgerStatus,
  },
  acknowledgeRestore: {
    method: "POST",
    path: "/v1/ledger/acknowledge",
    summary: "Accept that the ledger lacks what came after the back-up, so that `once` stops asking. For the operator",
    response: LedgerStatus,
  },
  setWebhook: {
    method: "PUT",
    path: "/v1/webhook",
    summary: "Set the URL that hears of held writes, with a new signing secret, which is shown only here",
    body: SetWebhook,
    response: Webhook.extend({ secret: z.string() }),
  },
  getWebhook: { method: "GET", path: "/v1/webhook", summary: "Describe the project's webhook", response: Webhook },
  deleteWebhook: { method: "DELETE", path: "/v1/webhook", summary: "Stop calling the project's webhook" },
} as const satisfies Routes;
