// Where a write needs leave, whatever could carry one unseen is refused.
import type { Outbound } from "../../contract/network/decide.ts";
import { scrutinyOf, type Treatment, treatmentOf } from "../../contract/network/writes.ts";
import { shellWord } from "../../lib/shell-word.ts";
import { type Addressed, overridingMethods } from "../http/addressing.ts";
import type { Request } from "../http/messages.ts";
import type { Machine } from "../machine.ts";
import { Refusal, ruleFor } from "../refusals.ts";
import { type Head, queryOf } from "./classify.ts";

export function headOf({ host, request: { method, target } }: Addressed, request: Request): Head {
  const inQuery = new URLSearchParams(queryOf(target)).getAll("_method").slice(0, 3);
  const named = inQuery.flatMap((value) => value.toUpperCase().match(/[A-Z-]{1,32}/) ?? []);
  return { host, target, methods: [...new Set([method, ...overridingMethods(request), ...named])] };
}

export function treatmentFor(machine: Machine, addressed: Addressed, request: Request): Treatment | undefined {
  return treatmentOf(machine.policy, addressed, headOf(addressed, request));
}

const netAllow = ({ policy }: Machine, outbound: Outbound) =>
  `berth net allow ${policy.machineName} ${shellWord(ruleFor(outbound, true))}`;

export function writesDenied(machine: Machine, addressed: Addressed): Refusal {
  return new Refusal(403, "writes are denied there", `${netAllow(machine, addressed)} --writes once`);
}

function unreadable(machine: Machine, outbound: Outbound, what: string): Refusal {
  const { speculative } = machine.policy.writes;
  const why = speculative ? "the machine is speculative" : "writes there need leave";
  const way = speculative ? "--treat-as read" : "--writes pass";
  const hint = `${speculative ? "if it only reads" : "to let it through"}: ${netAllow(machine, outbound)} ${way}`;
  return new Refusal(403, `${why}, and ${what} could carry a write unseen`, hint);
}

/** For a connection that is not read as HTTP. */
export function refuseOpaque(machine: Machine, outbound: Outbound): Refusal | undefined {
  return scrutinyOf(machine.policy, outbound) === "guarded"
    ? unreadable(machine, outbound, "a connection that is not HTTP")
    : undefined;
}

/** For a request that would switch to another protocol, such as a WebSocket. */
export function refuseByWrites(machine: Machine, addressed: Addressed, request: Request): Refusal | undefined {
  const treatment = request.upgrade === undefined ? undefined : treatmentFor(machine, addressed, request);
  if (!treatment || treatment.treatAs === "read") return undefined;
  const isGuarded = machine.policy.writes.speculative || treatment.mode === "ask" || treatment.mode === "deny";
  return isGuarded ? unreadable(machine, addressed, "a WebSocket") : undefined;
}
