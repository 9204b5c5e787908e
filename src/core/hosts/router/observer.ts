import type { Host } from "../../../host/interface/host.ts";
import type { HostObserver } from "../../../host/interface/observer.ts";
import { unlessAway } from "../away.ts";
import type { FleetCore } from "../fleet.ts";
import { answers, holderOf, isLost, linkTo, requireSite, type Site, siteOfMachine } from "../where.ts";
import { askAll, awaitAll, stewarded, tellAll } from "./hosts.ts";

export function routeObserver(core: FleetCore): HostObserver {
  /** A disk can be surveyed after its removal, and then only the boot that it last had tells where it is. */
  async function siteOfDisk(diskId: string): Promise<Site | undefined> {
    const survey = core.db.selectFrom("surveys").select(["machineId", "generation"]).where("diskId", "=", diskId);
    const boot = await survey.executeTakeFirst();
    return boot ? siteOfMachine(core.db, boot) : holderOf(core, diskId);
  }

  async function ifAtHand<T>(site: Site | undefined, ask: (host: Host) => Promise<T>): Promise<T | undefined> {
    return site && answers(core, site) ? unlessAway(ask(linkTo(core, site))) : undefined;
  }

  return {
    reporting: async () => (await awaitAll(stewarded(core), (host) => host.observer.reporting())).flat(),
    takePrograms: async (machineId) =>
      ifAtHand(await requireSite(core.db, { machineId }), (host) => host.observer.takePrograms(machineId)),
    diskVersion: async (diskId) => ifAtHand(await siteOfDisk(diskId), (host) => host.observer.diskVersion(diskId)),
    async survey(request) {
      const site = await siteOfDisk(request.diskId);
      if (!site || (isLost(site) && !(await holderOf(core, request.diskId)))) return undefined;
      return linkTo(core, site).observer.survey(request);
    },
    retain: async (diskId) => ifAtHand(await siteOfDisk(diskId), (host) => host.observer.retain(diskId)),
    release: async (diskId) => ifAtHand(await siteOfDisk(diskId), (host) => host.observer.release(diskId)),
    surveyed: async () => (await askAll(core, (host) => host.observer.surveyed())).flat(),
    bytes: async () => (await askAll(core, (host) => host.observer.bytes())).reduce((sum, bytes) => sum + bytes, 0),
    forget: (diskId) => tellAll(core, (host) => host.observer.forget(diskId)),
  };
}
