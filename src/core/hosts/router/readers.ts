// Calls that read snapshots. Each goes to a host that has one of them, which is then brought the rest.
import type { Tree } from "../../../host/interface/diff.ts";
import type { Arrival } from "../../../host/interface/exports.ts";
import type { Host } from "../../../host/interface/host.ts";
import type { Move } from "../../../host/interface/rebuild.ts";
import type { FleetCore } from "../fleet.ts";
import { readFacts } from "../holdings.ts";
import { supplyImage, supplySnapshot } from "../supply.ts";
import { hasImage, holderOf, holdersOf, hostsAtHand, isLost, linkTo, type Site } from "../where.ts";
import { anyHost } from "./hosts.ts";

type Wanted = Partial<Tree>;

async function siteFor(core: FleetCore, id: string | null | undefined, imageDigest = ""): Promise<Site> {
  const holder = id ? await holderOf(core, id) : hostsAtHand(core).find(({ row }) => hasImage(row, imageDigest))?.row;
  return holder && !isLost(holder) ? holder : anyHost(core, "diskRoom").row;
}

async function gather(core: FleetCore, site: Site, trees: Wanted[]): Promise<Host> {
  for (const { snapshotId, imageDigest } of trees) {
    if (snapshotId) await supplySnapshot(core, snapshotId, site);
    if (imageDigest) await supplyImage(core, imageDigest, site);
  }
  return linkTo(core, site);
}

export function routeReaders(core: FleetCore): Pick<Host, "diff" | "rebuild" | "exports"> {
  const having = async (tree: Wanted): Promise<Host> =>
    gather(core, await siteFor(core, tree.snapshotId, tree.imageDigest), [tree]);
  const moving = async ({ from, to }: Move): Promise<Host> => gather(core, await siteFor(core, to.diskId), [from, to]);
  const madeOn = async (site: Site, id: string | null): Promise<boolean> =>
    id === null || (await holdersOf(core.db, id)).some(({ name, fetched }) => name === site.name && !fetched);

  return {
    diff: {
      async *compare(comparison, signal) {
        const { from, to, ancestorId } = comparison;
        const site = await siteFor(core, to.snapshotId ?? from.snapshotId, to.imageDigest);
        const host = await gather(core, site, [to, from]);
        // The short cut through an ancestor rests on one pool's history.
        const kin = await Promise.all([from.snapshotId, to.snapshotId, ancestorId].map((id) => madeOn(site, id)));
        yield* host.diff.compare({ ...comparison, ancestorId: kin.includes(false) ? null : ancestorId }, signal);
      },
      async *readFile(tree, path, signal) {
        yield* (await having(tree)).diff.readFile(tree, path, signal);
      },
    },
    rebuild: {
      findKept: async (from, named, signal) => (await having(from)).rebuild.findKept(from, named, signal),
      carryOver: async (move, options, signal) => (await moving(move)).rebuild.carryOver(move, options, signal),
      leftBehind: async (move, signal) => (await moving(move)).rebuild.leftBehind(move, signal),
    },
    exports: {
      measure: async (snapshotId, signal) => (await having({ snapshotId })).exports.measure(snapshotId, signal),
      async *write(content, signal) {
        yield* (await having(content)).exports.write(content, signal);
      },
      async open(file, signal) {
        const { row, link } = anyHost(core, "diskRoom");
        const arrival = await link.exports.open(file, signal);
        const routed: Arrival = {
          manifest: arrival.manifest,
          readImage: (image) => arrival.readImage(image).then(() => readFacts(core, row.name, link)),
          skipImage: (options) => arrival.skipImage(options),
          readDisk: (disk, options) => arrival.readDisk(disk, options),
          [Symbol.asyncDispose]: () => arrival[Symbol.asyncDispose](),
        };
        core.fleet.arrivals.set(routed, row.name);
        return routed;
      },
    },
  };
}
