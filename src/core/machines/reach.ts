// How every door gets at a machine: it is woken if need be, and is not idle until the visit ends.

import type { Scope } from "../../contract/api/access.ts";
import { BerthError } from "../../contract/errors.ts";
import type { BootRef, Guest } from "../../host/interface/machines.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { isAlone } from "../servers/peers.ts";
import { moveTo } from "./lifecycle.ts";
import { bootOf, findMachine, type MachineRow, operate, reload } from "./rows.ts";

export interface Visit extends Disposable {
  machine: MachineRow;
  boot: BootRef;
  guest(): Promise<Guest>;
}

export async function reach(core: Core, caller: Caller, reference: string, scope: Scope = "operate"): Promise<Visit> {
  return visit(core, caller, await findMachine(core, caller, reference, scope));
}

/** The caller is already authorised for `found`, which was read just now. */
export async function visit(core: Core, caller: Caller, found: MachineRow): Promise<Visit> {
  using held = new DisposableStack();
  // Taken before the look at its state. An idle timer checks for visitors inside its turn, so one of the two sees the other.
  held.use(core.activity.use(found.id));
  const machine =
    (await ifReady(core, found)) ?? (await operate(core, found, (row, signal) => wake(core, caller, row, signal)));
  const boot = bootOf(machine);
  const use = held.move();
  return { machine, boot, guest: () => core.host.machines.guest(boot), [Symbol.dispose]: () => use.dispose() };
}

async function ifReady(core: Core, found: MachineRow): Promise<MachineRow | undefined> {
  const runs = (row: MachineRow): boolean => row.state === "running" && row.desired === "running";
  if (!runs(found) || (await core.operations.taken(found.id))) return undefined;
  // Another server's operation may have begun and ended since `found` was read.
  const row = isAlone(core) ? found : await reload(core.db, found);
  return runs(row) ? row : undefined;
}

async function wake(core: Core, caller: Caller, row: MachineRow, signal: AbortSignal): Promise<MachineRow> {
  if (row.desired !== "running" && !fromJson(row.settings).autoResume) {
    throw new BerthError("machine_not_running", `machine "${row.name}" is ${row.state}, and autoResume is off`, {
      hint: `berth resume ${row.name}`,
    });
  }
  return moveTo(core, row, "running", { by: caller, signal });
}
