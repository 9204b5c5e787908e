import type { Host } from "../../../host/interface/host.ts";
import type { BootSpec, HostMachines, Resumption } from "../../../host/interface/machines.ts";
import { fromJson } from "../../../store/json.ts";
import { HostAwayError, unlessAway } from "../away.ts";
import type { FleetCore } from "../fleet.ts";
import { supplyImage } from "../supply.ts";
import { answers, hostsAtHand, isLost, linkTo, requireSite, type Site, siteOfMachine } from "../where.ts";
import { askAll, hostOf } from "./hosts.ts";

/** Commands that carry on after a move keep their ids, and their logs so far are taken from the saved memory. */
async function withLogs(core: FleetCore, spec: BootSpec, site: Site, resume: Resumption): Promise<Resumption> {
  const last = await siteOfMachine(core.db, { ...spec, generation: spec.generation - 1 });
  if (last?.name === site.name) return resume;
  const row = await core.db
    .selectFrom("machines")
    .select("savedState")
    .where("id", "=", spec.machineId)
    .executeTakeFirst();
  const kept = row?.savedState ? fromJson(row.savedState).commands.map(({ id }): [string, string] => [id, id]) : [];
  return { ...resume, commandIds: { ...Object.fromEntries(kept), ...resume.commandIds } };
}

/** Whether the database alone can tell that nothing of the machine runs, or ever will again, on a host that is away. */
async function isAtRest(core: FleetCore, machineId: string, site: Site): Promise<boolean> {
  const row = await core.db
    .selectFrom("machines")
    .select(["state", "desired"])
    .where("id", "=", machineId)
    .executeTakeFirst();
  if (row?.state === "archived" && row.desired !== "running") return true;
  return isLost(site) && (!row || row.desired === "deleted");
}

export function routeMachines(core: FleetCore): HostMachines {
  /** Each host is asked about its own machines alone. */
  async function askTheirHosts<T extends { machineId: string }>(
    machineIds: readonly string[],
    ask: (host: Host, ids: string[]) => Promise<T[]>,
  ): Promise<T[]> {
    if (machineIds.length === 0) return [];
    const rows = await core.db.selectFrom("machines").select(["id", "host"]).where("id", "in", machineIds).execute();
    const byHost = Map.groupBy(rows, (row) => row.host);
    const lists = await Promise.all(
      hostsAtHand(core).map(async ({ row, link }) => {
        const ids = byHost.get(row.name)?.map(({ id }) => id);
        return ids && (await unlessAway(ask(link, ids)))?.filter(({ machineId }) => ids.includes(machineId));
      }),
    );
    return lists.flatMap((list) => list ?? []);
  }

  return {
    list: async () => (await askAll(core, (host) => host.machines.list())).flat(),
    async status(machineId) {
      const site = await requireSite(core.db, { machineId });
      if (!answers(core, site) && (await isAtRest(core, machineId, site))) return undefined;
      return linkTo(core, site).machines.status(machineId);
    },
    async start(spec, options) {
      const site = await requireSite(core.db, spec);
      await supplyImage(core, spec.imageDigest, site);
      const resume = options.resume && (await withLogs(core, spec, site, options.resume));
      // In one reading: while the host has this epoch it has not been lost, so nobody has taken the machine from it.
      const now = await requireSite(core.db, { machineId: spec.machineId });
      if (now.name !== site.name || now.epoch === null) throw new HostAwayError(site.name, true);
      await linkTo(core, now).machines.start(spec, { ...options, resume, epoch: now.epoch });
    },
    apply: async (spec) => linkTo(core, await requireSite(core.db, spec)).machines.apply(spec),
    stop: async (boot, ...rest) => (await hostOf(core, boot)).machines.stop(boot, ...rest),
    sleep: async (boot) => (await hostOf(core, boot)).machines.sleep(boot),
    wake: async (boot) => (await hostOf(core, boot)).machines.wake(boot),
    save: async (boot, ...rest) => (await hostOf(core, boot)).machines.save(boot, ...rest),
    seal: async (boot, ...rest) => (await hostOf(core, boot)).machines.seal(boot, ...rest),
    carryOn: async (boot) => (await hostOf(core, boot)).machines.carryOn(boot),
    usage: async (boot) => (await hostOf(core, boot)).machines.usage(boot),
    guest: async (boot) => (await hostOf(core, boot)).machines.guest(boot),
    activity: (machineIds) => askTheirHosts(machineIds, (host, ids) => host.machines.activity(ids)),
    counters: (machineIds, options) => askTheirHosts(machineIds, (host, ids) => host.machines.counters(ids, options)),
    onExit: (listener) => void core.fleet.listeners.exit.push(listener),
  };
}
