// Being open, a connection does not keep its machine awake. What it carries does, and can wake it.
import { hasCode } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { moveTo } from "../machines/lifecycle.ts";
import { lookUpMachine, type MachineRow, operate } from "../machines/rows.ts";

/** However fast bytes arrive, the machine's state is looked at no more often than this. */
const LOOK_MS = 100;

export interface Traffic {
  /** Real bytes came out of the machine. */
  heard(): void;
  /** Somebody needs the machine to run: real bytes went in, or a slow reader is ready for more. */
  needed(): void;
}

/** Unlike a visit, this never starts a new boot: the connection that asks would not survive into it. */
async function wakeIfAsleep(core: Core, caller: Caller, machine: MachineRow): Promise<void> {
  // An operation under way may be the one that puts it to sleep.
  const busy = await core.operations.taken(machine.id);
  if (!busy && (await lookUpMachine(core.db, machine.projectId, machine.id))?.desired !== "asleep") return;
  try {
    await operate(core, machine, async (row, signal) => {
      if (row.desired !== "asleep" || !fromJson(row.settings).autoResume) return;
      await moveTo(core, row, "running", { by: caller, signal });
    });
  } catch (error) {
    // It was deleted, or the server is stopping. Either ends the connection too.
    if (!hasCode(error, "not_found", "unavailable")) throw error;
  }
}

export function trafficOf(core: Core, caller: Caller, machine: MachineRow): Traffic {
  let looking = false;
  let lookAgain = false;

  function look(): void {
    lookAgain = looking;
    if (looking) return;
    looking = true;
    const rest = (): void => {
      looking = false;
      if (lookAgain) look();
    };
    const woken = wakeIfAsleep(core, caller, machine).finally(() => setTimeout(rest, LOOK_MS).unref());
    inBackground(core, "wake a machine for a connection", woken);
  }

  return {
    heard: () => core.activity.touch(machine.id),
    needed() {
      core.activity.touch(machine.id);
      look();
    },
  };
}
