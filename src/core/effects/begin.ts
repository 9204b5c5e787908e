// A machine wants to write. This decides, and stores the decision before the gateway hears of it.
import type { Hold } from "../../contract/api/effects.ts";
import { LEDGER_LIMITS, type LedgerAnswer, type LedgerCall } from "../../contract/network/ledger.ts";
import { formatSize } from "../../contract/units.ts";
import type { Database } from "../../store/store.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { liveMachines, type MachineRow } from "../machines/rows.ts";
import type { VaultKey } from "../vault/key.ts";
import { whyHeld } from "./answers.ts";
import { decideWrite, type Step } from "./decide.ts";
import { historyOf } from "./history.ts";
import { bootName } from "./knowledge.ts";
import { OWED_MS, settleOwed } from "./owed.ts";
import { savePart } from "./parts.ts";
import { getLedger } from "./restore.ts";
import { changeEffect, type EffectRow, lockTask, lookUpEffect, pendingOf, recordEffect } from "./rows.ts";

type Begin = Extract<LedgerCall, { call: "begin" }>;

interface Case extends Begin {
  db: Database;
  key: VaultKey;
  machine: MachineRow;
}

const refusal = (status: number, reason: string, hint: string): LedgerAnswer => ({
  do: "refuse",
  status,
  reason,
  hint,
});

async function mark({ db, machine, attempt }: Case, effectId: string, toldAt: number | null = null): Promise<void> {
  await db
    .insertInto("effectMarks")
    .values({ effectId, boot: bootName(machine), attempt, askedAt: Date.now(), toldAt })
    .onConflict((conflict) => conflict.columns(["effectId", "boot"]).doUpdateSet({ attempt }))
    .execute();
}

async function storeParts({ db, key, preview, request }: Case, effect: EffectRow): Promise<EffectRow> {
  const storedBytes = await savePart(db, key, effect, ["preview", preview]);
  if (!effect.hold || !request) return changeEffect(db, effect.id, { storedBytes });
  await savePart(db, key, effect, ["request", request]);
  return changeEffect(db, effect.id, { storedBytes, heldBytes: Buffer.byteLength(request.body, "base64") });
}

async function insert(it: Case, hold: Hold | null, repeats: string | null = null): Promise<EffectRow> {
  const { db, machine, write, attempt } = it;
  const now = Date.now();
  const dueAt = { speculative: null, overwritten: now + OWED_MS, ask: now, unknown: now, restored: now };
  const row = await db
    .insertInto("effects")
    .values({
      ...write,
      whole: write.whole ? 1 : 0,
      id: newId("effect"),
      projectId: machine.projectId,
      taskId: machine.taskId,
      machineId: machine.id,
      machineName: machine.name,
      ...(hold
        ? { state: "held", inFlight: 0, hold, reason: whyHeld(hold, repeats), dueAt: dueAt[hold] }
        : { state: "unknown", inFlight: 1, attempt, sentAt: now }),
      unsentState: "failed",
      repeats,
      storedBytes: 0,
      replays: 0,
      notices: 0,
      createdAt: now,
      updatedAt: now,
    })
    .returningAll()
    .executeTakeFirstOrThrow();
  // Otherwise both could be approved.
  if (repeats) await changeEffect(db, repeats, { heldBytes: null });
  await mark(it, row.id, hold === "overwritten" ? now : null);
  return storeParts(it, row);
}

async function whyNotHold({ db, machine, request }: Case, why: string): Promise<LedgerAnswer | undefined> {
  if (machine.standing === "lost") {
    return refusal(
      403,
      "another fork was kept, so this one's writes are rejected for good",
      `berth rm ${machine.name}`,
    );
  }
  if (!request) {
    const reason = `it was not sent: ${why}; and it cannot be held, as its body is a stream or over ${formatSize(LEDGER_LIMITS.requestBytes)}`;
    return refusal(413, reason, machine.speculative ? "send it after `berth keep`" : "give its route `--writes pass`");
  }
  const pending = await pendingOf(db, machine.id).clearSelect().select("heldBytes").execute();
  const bytes = pending.reduce(
    (sum, { heldBytes }) => sum + (heldBytes ?? 0),
    Buffer.byteLength(request.body, "base64"),
  );
  if (pending.length < LEDGER_LIMITS.heldPerMachine && bytes <= LEDGER_LIMITS.heldBytesPerMachine) return undefined;
  return refusal(
    429,
    "it was not sent, and the machine is at its limit of held writes",
    `berth effects ${machine.name} --pending`,
  );
}

async function takeStep(core: Core, it: Case, step: Step): Promise<LedgerAnswer | EffectRow | undefined> {
  const { db, machine, request } = it;
  if (step.do === "send") return { do: "send", effectId: (await insert(it, null, step.repeats?.id)).id };
  if (step.do === "refuse") {
    if (step.why === "rejected") return lookUpEffect(db, step.effect.id);
    const reason = `it was not sent: its Idempotency-Key was used for a different request, effect ${step.effect.id}`;
    return refusal(422, reason, "use a new key for each new request");
  }
  if (step.do === "join") {
    await mark(it, step.effect.id);
    if (step.overwritten && request) await insert(it, "overwritten");
    // Under `pass` the request is not at hand to be sent later.
    else if (step.overwritten) return takeStep(core, it, { do: "send" });
    const effect = await lookUpEffect(db, step.effect.id);
    if (effect?.state !== "sent" && !effect?.inFlight) return effect;
    await recordEffect(core, db, { ...effect, machineId: machine.id }, "replayed");
    return changeEffect(db, effect.id, { replays: effect.replays + 1, updatedAt: effect.updatedAt });
  }

  const refused = await whyNotHold(it, whyHeld(step.why, step.repeats?.id ?? null));
  if (refused) return refused;
  const effect = await insert(it, step.why, step.repeats?.id);
  await recordEffect(core, db, effect);
  return effect;
}

/** Returns the answer, or the effect whose fate this write shares. */
export function beginWrite(core: Core, key: VaultKey, call: Begin): Promise<LedgerAnswer | EffectRow | undefined> {
  return core.db.transaction().execute(async (db) => {
    const machine = await liveMachines(db).where("id", "=", call.machineId).executeTakeFirst();
    if (!machine) return refusal(403, "the machine is being deleted", "use another machine");
    await lockTask(db, machine.taskId);
    const step = decideWrite(call.write, await historyOf(db, machine, call.write, call.waiting), {
      machineId: machine.id,
      now: Date.now(),
      speculative: machine.speculative === 1,
      hasGap: (await getLedger(db)).gapSince !== null,
    });
    const it = { ...call, db, key, machine };
    return (await settleOwed(db, machine, call.write, step)) ? takeStep(core, it, step) : { do: "again" };
  });
}
