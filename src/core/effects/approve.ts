// A person's decision on a held write.
import type { Approve, Effect, Reject } from "../../contract/api/effects.ts";
import { BerthError } from "../../contract/errors.ts";
import { covers } from "../../contract/network/decide.ts";
import { pathMayMatch, readingsOf } from "../../contract/network/paths.ts";
import { parseRule } from "../../contract/network/rule.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine } from "../machines/rows.ts";
import { changeNetwork } from "../network/network.ts";
import { deliver, outcomeOf } from "./deliver.ts";
import { getEffect } from "./inspect.ts";
import { type EffectRow, findEffect, lockTask, targetOf, withdraw } from "./rows.ts";

function notPending({ id, state, reason, inFlight }: EffectRow): BerthError {
  const hint =
    state === "unknown" && !inFlight
      ? "its request is not stored; if the machine repeats it, the repeat is held for you to decide on"
      : "`berth effects --pending` lists those that wait for a decision";
  const is = inFlight ? "on its way" : `${state}${reason ? `: ${reason}` : ""}`;
  return new BerthError("conflict", `effect ${id} is not held; it is ${is}`, { hint });
}

/** The machine chose the path, so a star in it must not become a wildcard. */
function routeOf(effect: EffectRow): string {
  if (/^\/[\w.~@:+,=%/-]{0,500}$/.test(effect.path)) return parseRule(`${effect.method} ${targetOf(effect)}`).text;
  throw new BerthError("invalid_argument", `the path of effect ${effect.id} cannot stand in a rule`, {
    hint: `write the rule yourself: berth approve ${effect.id} --rule RULE`,
    field: "always",
  });
}

/** A rule for something else is a slip, and would let writes out that nobody has looked at. */
function requireCovers(text: string, effect: EffectRow): void {
  const rule = parseRule(text);
  const colon = effect.origin.lastIndexOf(":");
  const endpoint = { host: effect.origin.slice(0, colon), port: Number(effect.origin.slice(colon + 1)) };
  if (
    rule.kind === "rule" &&
    covers(endpoint)(rule) &&
    (rule.method ?? effect.method) === effect.method &&
    (!rule.path || pathMayMatch(rule.path, readingsOf(effect.path)))
  )
    return;
  const write = `${effect.method} ${targetOf(effect)}`;
  throw new BerthError("invalid_argument", `the rule "${rule.text}" does not cover effect ${effect.id}, ${write}`, {
    hint: "give a rule that does, or use --always; `berth net allow` sets rules for other writes",
    field: "rule",
  });
}

export async function approveEffect(core: Core, caller: Caller, id: string, input: Approve): Promise<Effect> {
  const effect = await findEffect(core.db, caller, id, "operate");
  // A second approval, or a retry of the first, sends nothing.
  const wasApproved = effect.hold !== null && (effect.inFlight === 1 || effect.state === "sent");
  if (!wasApproved && effect.heldBytes === null) throw notPending(effect);
  if (!wasApproved && effect.hold === "speculative") {
    const { name, standing } = await findMachine(core, caller, effect.machineId, "operate");
    if (standing === "open") {
      throw new BerthError("conflict", `effect ${id} is a write of the speculative fork "${name}"`, {
        hint: `berth keep ${name}`,
      });
    }
  }
  if (input.rule !== undefined) requireCovers(input.rule, effect);
  const rule = input.rule ?? (input.always ? routeOf(effect) : undefined);
  // First, so that the machine's next request finds it.
  if (rule) await changeNetwork(core, caller, effect.machineId, { writeRules: [{ rule, writes: "once" }] });

  const after = await (wasApproved ? outcomeOf(core, caller, effect) : deliver(core, caller, effect));
  if (after.state === "rejected") throw notPending(after);
  if (after.state === "held") {
    throw new BerthError("conflict", `effect ${id} was not sent, and is still held: ${after.reason}`, {
      hint: `mend that and approve it again, or: berth reject ${id}`,
    });
  }
  return getEffect(core, caller, id);
}

export async function rejectEffect(core: Core, caller: Caller, id: string, input: Reject): Promise<Effect> {
  await core.db.transaction().execute(async (db) => {
    await lockTask(db, (await findEffect(db, caller, id, "operate")).taskId);
    const effect = await findEffect(db, caller, id, "operate");
    if (effect.state === "rejected") return;
    if (effect.inFlight || effect.heldBytes === null) throw notPending(effect);
    await withdraw(db, caller, [effect], `a person rejected it${input.reason ? `: ${input.reason}` : ""}`);
  });
  await core.store.flush();
  return getEffect(core, caller, id);
}
