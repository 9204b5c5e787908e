// What a machine is told of an effect that it has joined, or waits for.
import type { Hold } from "../../contract/api/effects.ts";
import type { LedgerAnswer } from "../../contract/network/ledger.ts";
import type { Core } from "../core.ts";
import { openParts } from "./parts.ts";
import type { EffectRow } from "./rows.ts";

export function whyHeld(hold: Hold, repeats: string | null): string {
  const reasons: Record<Hold, string> = {
    ask: "it waits for approval",
    unknown: `it may repeat ${repeats ? `effect ${repeats}, whose outcome is unknown to the machine` : "an earlier write"}`,
    restored: "the ledger was restored from a back-up, and cannot tell whether this was sent before",
    speculative: "the machine is speculative, so it is sent only if the machine is kept",
    overwritten: "it was replayed, but a later write had overwritten it, so it is sent unless that one is repeated too",
  };
  return reasons[hold];
}

export async function answerOf(core: Core, effect: EffectRow): Promise<LedgerAnswer> {
  const { id: effectId, state, hold, status, machineName } = effect;
  if (effect.inFlight) return { do: "wait", effectId };
  if (hold && effect.heldBytes !== null && (state === "held" || hold === "speculative")) {
    const reason = `it has not been sent: ${whyHeld(hold, effect.repeats)}`;
    const patient = hold !== "speculative";
    const hint = patient
      ? `a person decides with \`berth approve ${effectId}\`; the same request then gets the response`
      : `go on without its answer; after \`berth keep ${machineName}\`, the same request gets the response`;
    return {
      do: "wait",
      effectId,
      held: { reason: state === "held" ? reason : (effect.reason ?? reason), hint, patient },
    };
  }
  if (status !== null) {
    const [response = { status, headers: [], body: null, trailers: [] }] = await openParts(core, [effect], "response");
    return { do: "answer", effectId, state, response };
  }
  const hints = {
    rejected: "do not send it again",
    unknown: `it may have arrived; see berth effects ${effectId}`,
  };
  const hint = state === "rejected" || state === "unknown" ? hints[state] : "try again";
  return {
    do: "refuse",
    effectId,
    state,
    status: state === "rejected" ? 403 : 502,
    reason: effect.reason ?? state,
    hint,
  };
}
