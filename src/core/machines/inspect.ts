import type { Machine, MachineQuery, MachineUsage } from "../../contract/api/machines.ts";
import type { Page } from "../../contract/api/values.ts";
import { hasLabel } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { isDropped } from "../objects/rows.ts";
import { mapPage, readPage } from "../pages.ts";
import { diskOf, findMachine, liveMachines, operate, presentMachine } from "./rows.ts";

export async function getMachine(core: Core, caller: Caller, reference: string): Promise<Machine> {
  return presentMachine(await findMachine(core, caller, reference, "read"));
}

export async function listMachines(core: Core, caller: Caller, query: MachineQuery): Promise<Page<Machine>> {
  const rows = liveMachines(core.db)
    .where((where) => where.and({ projectId: caller.projectId, ...(query.state && { state: query.state }) }))
    .where((where) => where.and((query.label ?? []).map(hasLabel)))
    .where("stepKey", "is", null);
  return mapPage(await readPage(rows, query), presentMachine);
}

export async function getMachineUsage(core: Core, caller: Caller, reference: string): Promise<MachineUsage> {
  return operate(core, await findMachine(core, caller, reference, "read"), async (row) => {
    const boot = await core.host.machines.status(row.id);
    const usage = boot ? await core.host.machines.usage(boot) : { cpuSeconds: 0, memory: 0, pids: 0 };
    return { ...usage, disk: isDropped(row) ? 0 : await core.host.storage.diskUsage(diskOf(row)) };
  });
}

/** For the server's metrics. */
export async function countMachines(core: Core): Promise<{ state: string; count: number }[]> {
  return core.db
    .selectFrom("machines")
    .select(({ fn }) => ["state", fn.countAll<number>().as("count")])
    .where("desired", "!=", "deleted")
    .groupBy("state")
    .execute();
}
