import type { HostStorage } from "../../../host/interface/storage.ts";
import { unlessAway } from "../away.ts";
import type { FleetCore } from "../fleet.ts";
import { closeAccount, condemn, onHost, removeFrom } from "../holdings.ts";
import { supplySnapshot } from "../supply.ts";
import { answers, holdersOf, linkTo, requireSite, siteNamed, siteOfMachine } from "../where.ts";
import { askAll, hostOf, tellAll } from "./hosts.ts";

const total = <T>(items: T[], amount: (item: T) => number): number =>
  items.reduce((sum, item) => sum + amount(item), 0);

/** As a host says of what it lacks, which those who measure take for "cannot tell just now". */
const notAtHand = (id: string): Error => Object.assign(new Error(`no host at hand has ${id}`), { code: "ENOENT" });

export function routeStorage(core: FleetCore): HostStorage {
  let lastListed: { host: string; disks: Set<string>; snapshots: Set<string> }[] = [];

  async function removeEverywhere(id: string): Promise<void> {
    // A leftover may have no record of its place. Whoever removes one has just listed it.
    for (const { host, disks, snapshots } of lastListed) {
      const kind = disks.has(id) ? "disk" : snapshots.has(id) && "snapshot";
      if (!kind) continue;
      await condemn(core.db, { id, host, kind });
      await removeFrom(core, await siteNamed(core.db, host), id);
    }
    await Promise.all((await holdersOf(core.db, id)).map((site) => removeFrom(core, site, id)));
  }

  return {
    async createDisk(disk, options) {
      const site = await requireSite(core.db, { machineId: disk.machineId });
      if (options.fromSnapshot) await supplySnapshot(core, options.fromSnapshot, site);
      await onHost(core, site).storage.createDisk(disk, options);
    },
    removeDisk: removeEverywhere,
    async forgetMachine(machineId) {
      const site = await siteOfMachine(core.db, { machineId });
      if (!site || site.epoch === null) return;
      await closeAccount(core.db, machineId, site.name);
      await removeFrom(core, site, machineId);
    },
    diskUsage: async (disk) => (await hostOf(core, disk)).storage.diskUsage(disk),
    createSnapshot: async (disk, id) => (await hostOf(core, disk)).storage.createSnapshot(disk, id),
    removeSnapshot: removeEverywhere,
    async measureSnapshot(id, ancestorId) {
      const site = (await holdersOf(core.db, id)).find((each) => answers(core, each));
      if (!site) throw notAtHand(id);
      const beside = ancestorId && (await holdersOf(core.db, ancestorId)).some(({ name }) => name === site.name);
      const bytes = await unlessAway(linkTo(core, site).storage.measureSnapshot(id, beside ? ancestorId : null));
      if (bytes === undefined) throw notAtHand(id);
      return bytes;
    },
    async list() {
      const lists = await askAll(core, async (link, host) => ({ host, ...(await link.storage.list()) }));
      lastListed = lists.map(({ host, disks, snapshots }) => ({
        host,
        disks: new Set(disks),
        snapshots: new Set(snapshots),
      }));
      const all = (kind: "disks" | "snapshots"): string[] => [...new Set(lists.flatMap((list) => list[kind]))];
      return { disks: all("disks"), snapshots: all("snapshots") };
    },
    async space() {
      const pools = await askAll(core, (host) => host.storage.space());
      return {
        size: total(pools, (pool) => pool.size),
        free: total(pools, (pool) => pool.free),
        onHost: total(pools, (pool) => pool.onHost),
      };
    },
    async breakdown() {
      const pools = await askAll(core, (host) => host.storage.breakdown());
      return {
        used: total(pools, (pool) => pool.used),
        heldForDeleted: total(pools, (pool) => pool.heldForDeleted),
        tools: { count: total(pools, (pool) => pool.tools.count), bytes: total(pools, (pool) => pool.tools.bytes) },
        ballast: total(pools, (pool) => pool.ballast),
      };
    },
    reclaim: () => tellAll(core, (host) => host.storage.reclaim()),
  };
}
