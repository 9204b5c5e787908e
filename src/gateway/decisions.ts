import type { Decision, NetworkEvent } from "../contract/network/control.ts";
import { LIMITS } from "./limits.ts";

export type NewDecision = Omit<Decision, "machineId" | "at" | "count">;

export interface DecisionLog {
  record(decision: NewDecision): void;
  /** Takes what the server has not heard yet. */
  drain(): NetworkEvent[];
}

/** One machine's decisions. Equal ones merge, and what does not fit is counted. */
export function createDecisionLog(machineId: string): DecisionLog {
  const pending = new Map<string, Decision>();
  let dropped = 0;

  return {
    record(decision) {
      const { kind, protocol, target, rule, secrets, reason } = decision;
      const key = [kind, protocol, target, rule, reason, ...secrets].join("\n");
      const at = new Date().toISOString();
      const count = (pending.get(key)?.count ?? 0) + 1;

      // A burst of ordinary requests must not crowd out denials and uses of secrets.
      const room = kind === "denied" || secrets.length > 0 ? LIMITS.pendingEvents : LIMITS.pendingEvents / 2;
      if (pending.has(key) || pending.size < room) pending.set(key, { ...decision, machineId, at, count });
      else dropped += 1;
    },
    drain() {
      const events: NetworkEvent[] = [...pending.values()];
      if (dropped > 0) events.push({ kind: "dropped", machineId, at: new Date().toISOString(), count: dropped });
      pending.clear();
      dropped = 0;
      return events;
    },
  };
}
