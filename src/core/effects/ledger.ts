// Answers the gateway, and does what time asks of the ledger.

import { BerthError } from "../../contract/errors.ts";
import type { LedgerAnswer, LedgerCall } from "../../contract/network/ledger.ts";
import { type Core, inBackground } from "../core.ts";
import type { Every } from "../servers/schedule.ts";
import { answerOf } from "./answers.ts";
import { beginWrite } from "./begin.ts";
import { endAttempt, giveUpLostAttempts } from "./outcomes.ts";
import { sendOwedWrites } from "./owed.ts";
import { sealingKey } from "./parts.ts";
import { trimLedger } from "./retention.ts";
import { lookUpEffect } from "./rows.ts";
import { callWebhooks } from "./webhook.ts";

const GONE: LedgerAnswer = { do: "refuse", status: 410, reason: "its task was deleted", hint: "start a task" };

async function begin(core: Core, call: Extract<LedgerCall, { call: "begin" }>): Promise<LedgerAnswer> {
  const key = await sealingKey(core).catch((error: unknown) =>
    error instanceof BerthError ? error : Promise.reject(error),
  );
  if (key instanceof BerthError) {
    return { do: "refuse", status: 503, reason: `it was not sent: ${key.message}`, hint: "tell Berth's operator" };
  }
  const result = await beginWrite(core, key, call);
  if (!result) return GONE;
  if (!("do" in result)) return answerOf(core, result);
  if (result.do === "again") inBackground(core, "send a write that is owed", sendOwedWrites(core));
  return result;
}

async function answer(core: Core, call: LedgerCall): Promise<LedgerAnswer> {
  if (call.call === "poll") {
    const effect = await lookUpEffect(core.db, call.effectId);
    return effect ? answerOf(core, effect) : GONE;
  }
  // In the gateway's order, so that a machine's next write finds the outcome of its last.
  const result = await core.turns.take(`ledger:${call.machineId}`, async (): Promise<LedgerAnswer> => {
    if (call.call === "begin") return begin(core, call);
    await endAttempt(core, call);
    return { do: "nothing" };
  });
  // Durable before it is sent, or is said to be held. An outcome that a power cut loses reads `unknown`.
  if (result.do === "send" || result.do === "wait") await core.store.flush();
  return result;
}

export function serveLedger(core: Core): void {
  core.host.network.serveLedger((call) =>
    answer(core, call).catch((err: unknown) => {
      core.log.error({ err, call: call.call }, "the ledger failed");
      return undefined;
    }),
  );
}

export function tendLedger(core: Core, every: Every): void {
  every(1000, "give up lost writes", giveUpLostAttempts);
  // One machine's slow upstream must not hold up another's.
  every(1000, "send owed writes", async () => inBackground(core, "send a write that is owed", sendOwedWrites(core)));
  every(1000, "call webhooks", callWebhooks);
  every(60_000, "trim the ledger", trimLedger);
}
