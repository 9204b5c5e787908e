import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { liveMachines, type MachineRow } from "../machines/rows.ts";

export async function askingMachine(db: Database, machineId = ""): Promise<MachineRow> {
  const machine = await liveMachines(db).where("id", "=", machineId).executeTakeFirst();
  if (machine) return machine;
  throw new BerthError("forbidden", "this machine is being deleted", {
    hint: "go on in another: berth create --task TASK",
  });
}

/** Its scope reaches the whole project, so it is only ever used through `answerInside`. */
export async function callerInside(core: Core, machineId: string): Promise<Caller> {
  const { projectId } = await askingMachine(core.db, machineId);
  return { projectId, scope: "operate", operator: false, actor: `machine:${machineId}`, machineId };
}

export function meansSelf(self: MachineRow, reference: string | undefined): boolean {
  return reference === "self" || reference === self.id || reference === self.name;
}
