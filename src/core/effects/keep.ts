// Picks one speculative fork. It can be cut off anywhere and run again.
import type { Keep, KeepResult } from "../../contract/api/effects.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { destroy } from "../machines/delete.ts";
import { change, findMachine, liveMachines, type MachineRow, presentMachine, reload } from "../machines/rows.ts";
import { enforceOnAll } from "../network/enforce.ts";
import { makeBranchMain } from "../tasks/branches.ts";
import { record } from "../timeline/record.ts";
import { decideWrite, isSafeToRepeat } from "./decide.ts";
import { deliver, outcomeOf } from "./deliver.ts";
import { historyOf } from "./history.ts";
import { presentEffects } from "./inspect.ts";
import { type EffectRow, lockTask, targetOf, withdraw } from "./rows.ts";
import { heldFor } from "./speculation.ts";

/** Of two that race, the first to commit wins, and nothing has been sent before that. */
async function win(db: Database, by: Caller, machine: MachineRow): Promise<void> {
  const rivals = await db
    .updateTable("machines")
    .set({ standing: "lost" })
    .where("contest", "=", machine.contest)
    .where("standing", "=", "open")
    .returning("id")
    .execute();
  if (rivals.some(({ id }) => id === machine.id)) {
    await change(db, machine, { standing: "keeping" });
    await makeBranchMain(db, machine);
    for (const { id } of rivals) {
      if (id !== machine.id)
        await withdraw(db, by, await heldFor(db, id).execute(), `the fork "${machine.name}" was kept`);
    }
    return;
  }
  // Throwing undoes the update.
  throw new BerthError("conflict", `machine "${machine.name}" cannot be kept, as another fork was`, {
    hint: `its writes are rejected for good; to save its work, snapshot it, \`berth create --from\` that, and keep the new machine`,
  });
}

function stoppedAt(machine: MachineRow, effect: EffectRow, why: string): BerthError {
  const { id, method, state } = effect;
  const again = `\`berth keep ${machine.name}\``;
  const hint =
    state === "failed" || (state === "held" && effect.decidedBy !== null)
      ? `${again} tries it again; \`berth reject ${id}\` first leaves it out`
      : `see whether it arrived, then \`berth approve ${id}\` to send it or \`berth reject ${id}\`, and ${again} again`;
  return new BerthError(
    "conflict",
    `keeping "${machine.name}" stopped at effect ${id}, ${method} ${targetOf(effect)}: ${why}`,
    {
      hint,
    },
  );
}

/** Under `once`, another machine of the task may have made the same write while this one was held. */
async function madeElsewhere(db: Database, machine: MachineRow, effect: EffectRow) {
  if (effect.mode === "pass" || isSafeToRepeat({ ...effect, honouredKey: null }, effect)) return undefined;
  const write = { ...effect, whole: true, mode: "once" as const };
  const others = (await historyOf(db, machine, write)).filter(({ machineId }) => machineId !== machine.id);
  const step = decideWrite(write, others, {
    machineId: machine.id,
    now: Date.now(),
    speculative: false,
    hasGap: false,
  });
  if (step.do === "send") return undefined;
  return step.do === "hold" ? step.repeats : step.effect;
}

/** Of a fork's pushes to the same branches, the last has all that it meant to push, and would conflict with the others. */
async function laterPush(db: Database, { machineId, slot, seq }: EffectRow): Promise<EffectRow | undefined> {
  if (slot === null) return undefined;
  return db
    .selectFrom("effects")
    .selectAll()
    .where((where) => where.and({ machineId, slot, hold: "speculative" }))
    .where("seq", ">", seq)
    .where((where) => where.or([where("heldBytes", "is not", null), where("sentAt", "is not", null)]))
    .orderBy("seq", "desc")
    .executeTakeFirst();
}

async function sendNext(core: Core, by: Caller, machine: MachineRow, next: EffectRow): Promise<void> {
  const effect = next.inFlight ? await outcomeOf(core, by, next) : next;
  if (effect.heldBytes === null) return;
  if (effect.inFlight || (effect.state === "unknown" && !isSafeToRepeat(effect, effect))) {
    throw stoppedAt(machine, effect, `its outcome is unknown (${effect.reason ?? "the upstream has yet to answer"})`);
  }
  const leaveOut = (reason: string) => core.db.transaction().execute((db) => withdraw(db, by, [effect], reason));
  const later = await laterPush(core.db, effect);
  if (later) {
    // In this one's place, as what follows may need the branch.
    await sendNext(core, by, machine, later);
    return leaveOut(`a later push took its place, effect ${later.id}`);
  }
  const twin = await madeElsewhere(core.db, machine, effect);
  if (twin?.state === "sent" && (effect.matchedBy !== "key" || twin.print === effect.print)) {
    return leaveOut(`it was already sent, as effect ${twin.id}`);
  }
  if (twin) throw stoppedAt(machine, effect, `it may repeat effect ${twin.id}, which is ${twin.state}`);
  const after = await deliver(core, by, effect);
  if (after.heldBytes !== null) throw stoppedAt(machine, after, after.reason ?? "the upstream has yet to answer");
}

/** The next write to send. With none left the machine becomes ordinary, in the same step, so that none is stranded. */
function nextOrFinish(core: Core, by: Caller, machine: MachineRow, discard: boolean): Promise<EffectRow | undefined> {
  return core.db.transaction().execute(async (db) => {
    await lockTask(db, machine.taskId);
    if (discard)
      await withdraw(db, by, await heldFor(db, machine.id).execute(), "it was discarded when its machine was kept");
    const next = await heldFor(db, machine.id).limit(1).executeTakeFirst();
    if (next || !(await reload(db, machine)).speculative) return next;
    await change(db, machine, { speculative: 0, standing: "kept" });
    // It never had their answers, so it may run its work again from the start and collect them in order.
    const own = db
      .selectFrom("effects")
      .select("id")
      .where("machineId", "=", machine.id)
      .where("hold", "=", "speculative");
    await db.deleteFrom("effectMarks").where("effectId", "in", own).where("toldAt", "is", null).execute();
    await record(db, by, { kind: "machine.kept", machineId: machine.id, data: { discardHeld: discard } });
    return undefined;
  });
}

export async function keepMachine(core: Core, caller: Caller, reference: string, input: Keep): Promise<KeepResult> {
  const found = await findMachine(core, caller, reference, "operate");
  if (found.standing === null) {
    throw new BerthError("conflict", `machine "${found.name}" is not speculative, so there is nothing to keep`, {
      hint: `berth fork ${found.name} --speculative`,
    });
  }
  return core.turns.take(`keep:${found.id}`, async () => {
    const machine = await reload(core.db, found);
    if (machine.standing !== "keeping" && machine.standing !== "kept") {
      await core.db.transaction().execute((db) => win(db, caller, machine));
    }
    for (;;) {
      const next = await nextOrFinish(core, caller, machine, input.discardHeld === true);
      if (!next) break;
      await (input.discardHeld && next.inFlight
        ? outcomeOf(core, caller, next)
        : sendNext(core, caller, machine, next));
    }
    await enforceOnAll(core, [machine]);

    const lost = await liveMachines(core.db)
      .where("contest", "=", machine.contest)
      .where("standing", "=", "lost")
      .orderBy("seq")
      .execute();
    if (input.rmSiblings) await Promise.all(lost.map((row) => destroy(core, caller, row, "another fork was kept")));
    const held = await core.db
      .selectFrom("effects")
      .selectAll()
      .where("machineId", "=", machine.id)
      .where("hold", "=", "speculative")
      .orderBy("seq")
      .limit(1000)
      .execute();
    return {
      machine: presentMachine(await reload(core.db, machine)),
      effects: await presentEffects(core, held),
      siblings: lost.map(({ name }) => name),
    };
  });
}
