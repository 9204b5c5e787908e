// A PUT or DELETE that is replayed, though a later write overwrote it, is owed to the upstream. The debt is void if the
// machine goes on to overwrite it again, as it does when it repeats all its work. Otherwise it is sent after all.
import { unlessGone } from "../../contract/errors.ts";
import type { Write } from "../../contract/network/ledger.ts";
import { within } from "../../lib/waiting.ts";
import type { Database } from "../../store/store.ts";
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { overwrites, type Step, supersedes } from "./decide.ts";
import { deliver } from "./deliver.ts";
import { changeEffect, type EffectRow, lookUpEffect, pendingOf, withdraw } from "./rows.ts";

/** How long a machine has to repeat the write that overwrote one that was replayed to it. */
export const OWED_MS = 10_000;

/** False if the upstream is owed writes that must go out before this one. */
export async function settleOwed(db: Database, machine: MachineRow, write: Write, step: Step): Promise<boolean> {
  if (step.do === "refuse") return true;
  const inProject = await db
    .selectFrom("effects")
    .selectAll()
    .where("projectId", "=", machine.projectId)
    .where("heldBytes", "is not", null)
    .where("hold", "=", "overwritten")
    .execute();
  const isUndone = (owed: EffectRow) => owed.origin === write.origin && overwrites(write, owed);
  // Another machine's, if it went out later, would overwrite this one.
  const owed = inProject.filter((each) => each.machineId === machine.id || isUndone(each));
  // Another task may be another account.
  const isVoid = (each: EffectRow) =>
    each.taskId === machine.taskId && each.origin === write.origin && !each.inFlight && supersedes(write, step, each);

  const first = step.do === "join" ? [] : owed.filter((each) => !isVoid(each));
  for (const { id } of first) await changeEffect(db, id, { dueAt: 0 });
  if (first.length > 0) return false;
  for (const { id } of owed.filter(isVoid)) await db.deleteFrom("effects").where("id", "=", id).execute();
  return true;
}

async function sendInOrder(core: Core, effects: EffectRow[]): Promise<void> {
  for (const effect of effects.toSorted((a, b) => a.seq - b.seq)) {
    const by = system(effect.projectId);
    try {
      await unlessGone(deliver(core, by, effect));
    } catch (error) {
      // The machine's next write waits for this one.
      const now = await lookUpEffect(core.db, effect.id);
      if (now) await core.db.transaction().execute((db) => withdraw(db, by, [now], "it could not be sent"));
      throw error;
    }
  }
}

export async function sendOwedWrites(core: Core): Promise<void> {
  const due = await core.db
    .selectFrom("effects")
    .selectAll()
    .where("dueAt", "<=", Date.now())
    .where("hold", "=", "overwritten")
    .execute();
  const idle = [...Map.groupBy(due, ({ machineId }) => `owed:${machineId}`)].filter(([turn]) => !core.turns.busy(turn));
  await Promise.all(idle.map(([turn, effects]) => core.turns.take(turn, () => sendInOrder(core, effects))));
}

/** The machine was told that these are done, and they can be sent only under its rules. Do not hold its turn. */
export async function sendOwedBeforeDeletion(core: Core, machineId: string): Promise<void> {
  const owed = await pendingOf(core.db, machineId).where("hold", "=", "overwritten").execute();
  if (owed.length === 0) return;
  const sending = core.turns
    .take(`owed:${machineId}`, () => sendInOrder(core, owed))
    .catch((err: unknown) => core.log.warn({ err, machineId }, "could not send a write that is owed"));
  await within(sending, OWED_MS);
}
