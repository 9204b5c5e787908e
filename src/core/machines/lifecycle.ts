import type { Machine } from "../../contract/api/machines.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Caller } from "../access/caller.ts";
import { earlierTryActed, noteActed } from "../access/earlier-try.ts";
import type { Core } from "../core.ts";
import { findRoomToResume } from "../hosts/relocate.ts";
import { refuseWhileStranded } from "../hosts/stranded.ts";
import { checkLive, saveToArchive } from "../live/save.ts";
import { checkBudget } from "../usage/quota-checks.ts";
import { converge, type Errand } from "./converge.ts";
import { change, findMachine, type MachineRow, operate, presentMachine } from "./rows.ts";

/** Moves a machine to `desired`. The caller holds its turn. `reason` is for moves that no request asked for. */
export async function moveTo(
  core: Core,
  row: MachineRow,
  desired: "running" | "asleep" | "archived",
  errand: Errand & { reason?: string },
): Promise<MachineRow> {
  const reason = row.state === desired ? row.reason : (errand.reason ?? null);
  if (desired === "running" && row.state === "asleep") await checkBudget(core.db, row.projectId);
  // A start from rest is noted only once the host has admitted it, so a refusal changes nothing.
  if (desired === "running" && (row.state === "archived" || row.state === "failed")) {
    using room = await findRoomToResume(core, row, errand.signal);
    const started = await converge(core, { ...room.row, desired }, errand);
    // A start gives a reason of its own if it could not load saved memory.
    return started.reason === row.reason ? change(core.db, started, { reason }) : started;
  }
  refuseWhileStranded(row);
  return converge(core, await change(core.db, row, { desired, reason }), errand);
}

async function transition(
  core: Core,
  caller: Caller,
  reference: string,
  step: (row: MachineRow, errand: Errand) => Promise<MachineRow>,
): Promise<Machine> {
  const machine = await findMachine(core, caller, reference, "operate");
  return presentMachine(await operate(core, machine, (row, signal) => step(row, { by: caller, signal })));
}

export function resumeMachine(core: Core, caller: Caller, reference: string): Promise<Machine> {
  return transition(core, caller, reference, (row, errand) => {
    core.activity.touch(row.id);
    return moveTo(core, row, "running", errand);
  });
}

export function sleepMachine(core: Core, caller: Caller, reference: string): Promise<Machine> {
  return transition(core, caller, reference, (row, errand) => {
    if (row.state === "running" || row.state === "asleep") return moveTo(core, row, "asleep", errand);
    throw new BerthError(
      "machine_not_running",
      `machine "${row.name}" is ${row.state}, so it has nothing to put to sleep`,
      {
        hint: `berth resume ${row.name}`,
      },
    );
  });
}

export function archiveMachine(
  core: Core,
  caller: Caller,
  reference: string,
  options: { live?: boolean },
): Promise<Machine> {
  return transition(core, caller, reference, async (row, errand) => {
    checkLive(row, options);
    if (row.ephemeral) {
      throw new BerthError("conflict", `machine "${row.name}" lasts for one command, so it cannot be archived`, {
        hint: `to keep its disk: berth snapshot ${row.name} NAME`,
      });
    }
    return moveTo(core, options.live ? await saveToArchive(core, row) : row, "archived", errand);
  });
}

export function restartMachine(core: Core, caller: Caller, reference: string): Promise<Machine> {
  return transition(core, caller, reference, async (row, errand) => {
    const started = row.state === "running" || row.state === "asleep";
    const stops = started && !(await earlierTryActed(core.db, caller));
    const from = stops ? await change(core.db, row, { state: "stopping", desired: "running" }) : row;
    await noteActed(core.db, caller);
    return moveTo(core, from, "running", { ...errand, cold: true });
  });
}
