import type { HostVolumes } from "../../../host/interface/volumes.ts";
import type { FleetCore } from "../fleet.ts";
import { hostsAtHand } from "../where.ts";
import { anyHost, askAll, awaitAll } from "./hosts.ts";

/** A host that lacks a thing ignores a call about it. One that is away is caught up with by upkeep, or by `prune`. */
export function routeVolumes(core: FleetCore): HostVolumes {
  const any = (): HostVolumes => anyHost(core, "diskRoom").link.volumes;
  async function tellAll(tell: (host: HostVolumes) => Promise<void>): Promise<void> {
    await awaitAll(hostsAtHand(core), (host) => tell(host.volumes));
  }

  return {
    async list() {
      const all = await askAll(core, (host) => host.volumes.list());
      return {
        volumes: all.flatMap((each) => each.volumes),
        buckets: all.flatMap((each) => each.buckets),
        repositories: all.flatMap((each) => each.repositories),
      };
    },
    listBuckets: async () => (await askAll(core, (host) => host.volumes.listBuckets())).flat(),
    takeNews: async () => (await awaitAll(hostsAtHand(core), (host) => host.volumes.takeNews())).flat(),
    remove: (volumeId) => tellAll((host) => host.remove(volumeId)),
    async setBucketKey(cacheId, key) {
      // A key goes only to a host that has a use for it.
      await tellAll(async (host) => {
        if ((await host.listBuckets()).some(({ id }) => id === cacheId)) await host.setBucketKey(cacheId, key);
      });
    },
    discardBucket: (cacheId) => tellAll((host) => host.discardBucket(cacheId)),
    removeCommits: (cache) => tellAll((host) => host.removeCommits(cache)),
    checkBucket: async (location, key) => any().checkBucket(location, key),
    listRefs: async (remote, names) => any().listRefs(remote, names),
    checkOut: async (remote, commit) => any().checkOut(remote, commit),
  };
}
