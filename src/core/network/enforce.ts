// Puts what the database says in force. A machine that cannot be given its new policy does not keep its old one.
import { BerthError, hasCode } from "../../contract/errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import type { Caller } from "../access/caller.ts";
import { noteActed } from "../access/earlier-try.ts";
import type { Core } from "../core.ts";
import { applyToBoot } from "../machines/boot-spec.ts";
import { type MachineRow, operate } from "../machines/rows.ts";
import { type NetworkPlan, saveNetwork } from "./plan.ts";

const MACHINES_AT_ONCE = 16;

async function cutOff(core: Core, machine: MachineRow, cause: unknown): Promise<never> {
  core.log.warn({ err: cause, machine: machine.id }, "cannot change a machine's network; closing it");
  await core.host.network.cutOff(machine.id);
  const message = `the change is saved, but machine "${machine.name}" could not be given it, so its network is cut off`;
  throw new BerthError("machine_failed", message, {
    hint: `the server's log has the cause; its next change of network, or \`berth restart ${machine.name}\`, connects it again`,
    cause,
  });
}

/** For a change that is saved. The caller holds the machine's turn. */
export async function enforce(core: Core, machine: MachineRow): Promise<void> {
  await applyToBoot(core, machine).catch((error: unknown) => cutOff(core, machine, error));
  await core.store.flush();
}

/** The caller holds the machine's turn. */
export async function commitNetwork(core: Core, by: Caller, machine: MachineRow, plan?: NetworkPlan): Promise<void> {
  if (!plan) return;
  await core.db.transaction().execute(async (db) => {
    await saveNetwork(db, by, machine.id, plan);
    await noteActed(db, by);
  });
  await enforce(core, machine);
}

/** After a change to a secret that these machines hold. One failure does not keep it from the rest. */
export async function enforceOnAll(core: Core, machines: MachineRow[]): Promise<void> {
  const failures: unknown[] = [];
  await mapLimited(machines, MACHINES_AT_ONCE, async (machine) => {
    try {
      await operate(core, machine, (row) => applyToBoot(core, row).catch((error: unknown) => cutOff(core, row, error)));
    } catch (error) {
      // One that is being deleted or shut down gets no turn, and may still be running.
      if (hasCode(error, "not_found", "unavailable")) await core.host.network.cutOff(machine.id);
      else failures.push(error);
    }
  });
  await core.store.flush();
  if (failures.length > 0) throw failures[0];
}
