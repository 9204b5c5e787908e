// Puts an archived machine's disk on another host. Until one transaction says so, it is still the old host's.
import { system } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { type MachineRow, reload } from "../machines/rows.ts";
import { uploadDisk } from "../objects/backups.ts";
import { bringDisk } from "../objects/fetch.ts";
import { isAtRest, isDropped, isUploaded } from "../objects/rows.ts";
import { record } from "../timeline/record.ts";
import { readMeter } from "../usage/meter.ts";
import { HostAwayError } from "./away.ts";
import { type FleetCore, inFleet } from "./fleet.ts";
import { closeAccount, holding, onHost, removeFrom } from "./holdings.ts";
import { claimRoom, needOf } from "./place.ts";
import { answers, holdersOf, isLost, noteStay, requireSite, siteNamed } from "./where.ts";

/** After a move that was not finished. The caller holds the machine's turn. */
export async function removeOtherCopies(core: FleetCore, machine: MachineRow): Promise<void> {
  const { diskId, host } = await reload(core.db, machine);
  for (const site of await holdersOf(core.db, diskId)) {
    if (site.name === host) continue;
    await removeFrom(core, site, diskId);
    await closeAccount(core.db, machine.id, site.name);
  }
}

/** The caller holds the machine's turn. */
export async function relocate(
  core: FleetCore,
  machine: MachineRow,
  to: string,
  by = system(machine.projectId),
  signal?: AbortSignal,
): Promise<MachineRow> {
  const from = await requireSite(core.db, { machineId: machine.id });
  const switchOver = (): Promise<void> =>
    core.db.transaction().execute(async (db) => {
      await noteStay(db, machine, to);
      await holding(db, machine.diskId, from.name).set({ fate: "remove" }).execute();
      await db.updateTable("machines").set({ reason: null }).where("id", "=", machine.id).execute();
      if (from.epoch !== null) await closeAccount(db, machine.id, from.name);
      const summary = `moved from ${from.name} to ${to}`;
      await record(db, by, { kind: "machine.moved", machineId: machine.id, data: { from: from.name, to }, summary });
    });
  // It is fetched when it is needed, to wherever it is then.
  if (isDropped(machine)) await switchOver();
  else {
    if (!isUploaded(machine)) await uploadDisk(core, machine, onHost(core, from));
    try {
      await bringDisk(core, machine, onHost(core, await siteNamed(core.db, to)), signal);
      await switchOver();
    } catch (error) {
      await removeOtherCopies(core, machine);
      throw error;
    }
    await removeFrom(core, from, machine.diskId);
  }
  await readMeter(core, machine.id);
  return reload(core.db, machine);
}

/** Before an archived machine starts: it stays on its host if that can take it. Hold the result until it has started. */
export async function findRoomToResume(
  core: Core,
  machine: MachineRow,
  signal?: AbortSignal,
): Promise<Disposable & { row: MachineRow }> {
  using held = new DisposableStack();
  let row = machine;
  if (inFleet(core) && isAtRest(machine) && !core.fleet.claimed.has(machine.id)) {
    const site = await requireSite(core.db, { machineId: machine.id });
    if (!answers(core, site) && !isUploaded(machine)) throw new HostAwayError(site.name, isLost(site));
    const only = core.settings.objects.url ? undefined : site.name;
    const { host } = held.use(await claimRoom(core, { ...needOf(machine, true), diskOn: site.name, only }));
    if (host !== site.name) row = await relocate(core, machine, host, system(machine.projectId), signal);
  }
  return Object.assign(held.move(), { row });
}
