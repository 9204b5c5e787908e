// The second half of each write: what became of it.
import { sql } from "kysely";
import type { LedgerCall } from "../../contract/network/ledger.ts";
import type { Core } from "../core.ts";
import { savePart } from "./parts.ts";
import { changeEffect, recordEffect } from "./rows.ts";

/** Another server may have stored an attempt that it has yet to hand to the gateway. */
const HANDOVER_MS = 2000;
const NOT_SENT = { result: "unsent", reason: "the server stopped before it could be sent", response: null } as const;

/** It may be told twice. */
export async function endAttempt(core: Core, call: Extract<LedgerCall, { call: "end" }>): Promise<void> {
  const { machineId, attempt, told } = call;
  const { result, reason, response } = call.outcome ?? NOT_SENT;
  // The outcome matters more than the response, which a locked vault loses.
  const key = response && (await core.vault.readKey().catch(() => undefined));
  await core.db.transaction().execute(async (db) => {
    const marks = db.updateTable("effectMarks").where("attempt", "=", attempt).where("toldAt", "is", null);
    if (told) await marks.set({ toldAt: Date.now() }).execute();
    const before = await db.selectFrom("effects").selectAll().where("attempt", "=", attempt).executeTakeFirst();
    if (before?.machineId !== machineId) return;

    const state = result === "unsent" ? before.unsentState : result;
    // `keep` can be run again, and an approval that came to nothing can be given again.
    const staysPending = before.hold === "speculative" ? state !== "sent" : result === "unsent" && state !== "failed";
    const added = key && response ? await savePart(db, key, before, ["response", response]) : 0;
    const effect = await changeEffect(db, before.id, {
      state,
      reason,
      inFlight: 0,
      attempt: null,
      status: response?.status ?? null,
      storedBytes: before.storedBytes + added,
      ...(result === "unsent" && state !== "unknown" && { sentAt: null }),
      ...(!staysPending && { heldBytes: null }),
    });
    await recordEffect(core, db, effect);
  });
}

/** An attempt that the gateway does not know of died with an earlier gateway, or never reached this one. */
export async function giveUpLostAttempts(core: Core): Promise<void> {
  const flying = await core.db
    .selectFrom("effects")
    .select(["id", "attempt"])
    // A literal, so that the partial index applies.
    .where("inFlight", "=", sql.lit(1))
    .where("sentAt", "<", Date.now() - HANDOVER_MS)
    .execute();
  const handedOver: typeof flying = [];
  for (const effect of flying) if (!(await core.turns.taken(`deliver:${effect.id}`))) handedOver.push(effect);
  if (handedOver.length === 0) return;
  // A gateway that does not answer is replaced, and the next round asks that one.
  const open = await core.host.network.openAttempts().catch(() => undefined);
  for (const { id, attempt } of handedOver) {
    if (!open || open.includes(attempt ?? "")) continue;
    await core.db.transaction().execute(async (db) => {
      const lost = await db
        .updateTable("effects")
        .set({ inFlight: 0, reason: "Berth stopped while it was in flight", updatedAt: Date.now() })
        .where("id", "=", id)
        .where("attempt", "=", attempt)
        .returningAll()
        .executeTakeFirst();
      if (!lost) return;
      if (lost.hold === "overwritten") await changeEffect(db, id, { heldBytes: null });
      await recordEffect(core, db, lost);
    });
  }
}
