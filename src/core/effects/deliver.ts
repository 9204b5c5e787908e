// Sends a write that was held. The machine need not be running: what counts is what it may reach now.
import { randomUUID } from "node:crypto";
import { BerthError } from "../../contract/errors.ts";
import { eventually } from "../../lib/waiting.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, operate } from "../machines/rows.ts";
import { policyOf } from "../network/policy.ts";
import { record } from "../timeline/record.ts";
import { openParts } from "./parts.ts";
import { changeEffect, type EffectRow, eventOf, findEffect, lockTask, lookUpEffect } from "./rows.ts";

/** Longer than the gateway gives an upstream. */
const OUTCOME_MS = 180_000;

export async function outcomeOf(core: Core, by: Caller, { id }: EffectRow): Promise<EffectRow> {
  await eventually(async () => !(await lookUpEffect(core.db, id))?.inFlight, OUTCOME_MS);
  await core.store.flush();
  return findEffect(core.db, by, id, "read");
}

/** Of several who would send `seen`, one does. False if it is no longer as it was seen. */
function claim(core: Core, by: Caller, seen: EffectRow, attempt: string): Promise<boolean> {
  return core.db.transaction().execute(async (db) => {
    await lockTask(db, seen.taskId);
    const now = await lookUpEffect(db, seen.id);
    const isSame = now?.state === seen.state && now.sentAt === seen.sentAt;
    if (!isSame || now.inFlight || now.heldBytes === null) return false;
    const claimed = await changeEffect(db, seen.id, {
      state: "unknown",
      inFlight: 1,
      attempt,
      // Nobody is there to try an owed write again.
      unsentState: seen.hold === "overwritten" ? "failed" : seen.state,
      status: null,
      reason: null,
      dueAt: null,
      sentAt: Date.now(),
      decidedBy: by.actor,
    });
    await record(db, by, eventOf(claimed, "approved"));
    return true;
  });
}

/** Returns the effect as it stands afterwards. */
export async function deliver(core: Core, by: Caller, effect: EffectRow): Promise<EffectRow> {
  const machine = await findMachine(core, by, effect.machineId, "operate");
  const [request] = await openParts(core, [effect], "request");
  if (!request) {
    const now = await findEffect(core.db, by, effect.id, "read");
    if (now.heldBytes === null) return outcomeOf(core, by, now);
    throw new BerthError("conflict", `effect ${effect.id} cannot be opened: vault.key is not the key that sealed it`, {
      hint: `put that key back, or: berth reject ${effect.id}`,
    });
  }
  // In the machine's turn, so that no rule or secret is used whose removal has been acknowledged.
  await core.turns.take(`deliver:${effect.id}`, () =>
    operate(core, machine, async (row) => {
      const [policy, attempt] = [await policyOf(core, row), randomUUID()];
      if (!(await claim(core, by, effect, attempt))) return;
      await core.store.flush();
      await core.host.network.deliver({ machineId: row.id, policy, attempt, request });
    }),
  );
  return outcomeOf(core, by, effect);
}
