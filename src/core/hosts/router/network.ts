import type { HostNetwork } from "../../../host/interface/network.ts";
import { HostAwayError, unlessAway } from "../away.ts";
import type { FleetCore } from "../fleet.ts";
import { allHosts, answers, linkTo, requireSite } from "../where.ts";
import { anyHost, stewarded } from "./hosts.ts";

export function routeNetwork(core: FleetCore): HostNetwork {
  const { listeners } = core.fleet;
  const any = () => anyHost(core, "memoryAvailable").link.network;

  return {
    expandPreset: async (name) => any().expandPreset(name),
    onInsideConnection: (listener) => void listeners.inside.push(listener),
    async cutOff(machineId) {
      const site = await requireSite(core.db, { machineId });
      // A lost host lets nothing out, and is told each policy anew before it does again.
      if (site.lostAt === null) await linkTo(core, site).network.cutOff(machineId);
    },
    async takeEvents() {
      const lists = await Promise.all(
        stewarded(core).map(async ({ row, link }) => {
          const events = (await unlessAway(link.network.takeEvents())) ?? [];
          const ids = [...new Set(events.map((event) => event.machineId))];
          if (ids.length === 0) return [];
          // A host speaks only of machines that it has had, and of evals, which have no host on record.
          const stays = await core.db.selectFrom("stays").selectAll().where("machineId", "in", ids).execute();
          const hostsOf = Map.groupBy(stays, (stay) => stay.machineId);
          return events.filter(
            ({ machineId }) => hostsOf.get(machineId)?.some(({ host }) => host === row.name) ?? true,
          );
        }),
      );
      return lists.flat();
    },
    serveLedger(ledger) {
      listeners.ledger.resolve(ledger);
    },
    async deliver(errand) {
      const site = await requireSite(core.db, { machineId: errand.machineId });
      // It is sent under the policy that it carries, so any gateway will do.
      await (answers(core, site) ? linkTo(core, site).network : any()).deliver(errand);
    },
    notify: async (policy, request) => any().notify(policy, request),
    async openAttempts() {
      const rows = (await allHosts(core.db)).filter((row) => row.lostAt === null && row.facts);
      const silent = rows.find((row) => !answers(core, row));
      if (silent) throw new HostAwayError(silent.name, false);
      return (await Promise.all(rows.map((row) => linkTo(core, row).network.openAttempts()))).flat();
    },
  };
}
