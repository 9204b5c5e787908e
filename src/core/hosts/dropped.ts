import type { Host } from "../../host/interface/host.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { inFleet } from "./fleet.ts";
import { closeAccount, onHost } from "./holdings.ts";
import { claimRoom, needOf } from "./place.ts";
import { noteStay, requireSite } from "./where.ts";

/** The host to which a disk that is only in object storage comes back: its last one, if that can take it. */
export async function hostForDropped(core: Core, machine: MachineRow): Promise<Host> {
  if (!inFleet(core)) return core.host;
  const last = await requireSite(core.db, { machineId: machine.id });
  if (core.fleet.claimed.has(machine.id)) return onHost(core, last);
  using _room = await claimRoom(core, { ...needOf(machine, false), diskOn: last.name }, async (db, host) => {
    if (host === last.name) return;
    await noteStay(db, machine, host);
    if (last.epoch !== null) await closeAccount(db, machine.id, last.name);
  });
  return onHost(core, await requireSite(core.db, { machineId: machine.id }));
}
