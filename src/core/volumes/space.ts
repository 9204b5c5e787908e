// The place of volumes and caches in `df`, `prune` and the deletion of a project.
import type { Garbage, StorageReport } from "../../contract/api/storage.ts";
import type { RepositoryCache } from "../../host/interface/volumes.ts";
import type { Core } from "../core.ts";
import { mountsOf } from "./rows.ts";

const SPARE_COMMITS_MS = 7 * 86_400_000;

export async function volumeAreas(core: Core): Promise<StorageReport["areas"]> {
  const { volumes, buckets, repositories } = await core.host.volumes.list();
  const area = (kind: "volumes" | "caches", items: { bytes: number }[]) => ({
    kind,
    count: items.length,
    bytes: items.reduce((sum, { bytes }) => sum + bytes, 0),
  });
  return [area("volumes", volumes), area("caches", [...buckets, ...repositories])];
}

/** Each cache that holds something to remove, with the commits that no machine is pinned to. */
async function spareIn(core: Core, caches: RepositoryCache[]): Promise<(RepositoryCache & { whole: boolean })[]> {
  if (caches.length === 0) return [];
  const machines = core.db.selectFrom("machines").select(["projectId", "mounts"]).where("mounts", "is not", null);
  const pinned = new Set(
    (await machines.execute()).flatMap((row) =>
      mountsOf(row).flatMap((each) =>
        each.kind === "repository" ? [`${row.projectId} ${each.url} ${each.commit}`] : [],
      ),
    ),
  );
  return caches.flatMap((cache) => {
    const commits = cache.commits.filter((commit) => !pinned.has(`${cache.projectId} ${cache.url} ${commit}`));
    const whole = commits.length === cache.commits.length;
    return whole || commits.length > 0 ? [{ ...cache, commits, whole }] : [];
  });
}

/** Writes that are still to be sent to a bucket are never among these. */
export async function volumeGarbage(core: Core): Promise<(Garbage & { remove(): Promise<void> })[]> {
  const { volumes: host } = core.host;
  const stored = await host.list();
  // In this order: a volume has its row before it is made.
  const known = new Set((await core.db.selectFrom("volumes").select("id").execute()).map(({ id }) => id));
  return [
    ...stored.volumes
      .filter(({ id }) => !known.has(id))
      .map(({ id, bytes }) => ({ kind: "leftover" as const, name: id, bytes, remove: () => host.remove(id) })),
    ...(await spareIn(core, stored.repositories)).map(({ whole, bytes, ...cache }) => ({
      kind: "repository" as const,
      name: whole ? cache.url : `${cache.commits.length} commits of ${cache.url}`,
      bytes: whole ? bytes : 0,
      remove: () => host.removeCommits(cache),
    })),
  ];
}

async function removeSpareCommits(core: Core, chosen: (cache: RepositoryCache) => boolean): Promise<void> {
  const { repositories } = await core.host.volumes.list();
  for (const cache of await spareIn(core, repositories.filter(chosen))) await core.host.volumes.removeCommits(cache);
}

export const expireSpareCommits = (core: Core): Promise<void> =>
  removeSpareCommits(core, ({ changedAt }) => changedAt < Date.now() - SPARE_COMMITS_MS);

export const forgetRepositoriesOf = (core: Core, projectId: string): Promise<void> =>
  removeSpareCommits(core, (cache) => cache.projectId === projectId);
