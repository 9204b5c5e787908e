import { mkdir, open, stat } from "node:fs/promises";
import { join } from "node:path";
import { createTurns } from "../../lib/turns.ts";
import { allEnded, within } from "../../lib/waiting.ts";
import type { BootSpec } from "../interface/machines.ts";
import type { HostVolumes, MountSpec } from "../interface/volumes.ts";
import { createMountMapping } from "../linux/namespaces.ts";
import { bootPaths } from "../machines/boot-record.ts";
import type { Site } from "../machines/site.ts";
import type { Bind } from "../runtimes/container/spec.ts";
import { openBuckets } from "./buckets.ts";
import { openHelpers } from "./helpers.ts";
import { namedVolume, namesIn, VOLUME_AREAS } from "./limited.ts";
import { checkBucket } from "./rclone.ts";
import { openRepositories } from "./repositories.ts";
import { openSlots, slotAt } from "./slots.ts";

/** A process that waits for a bucket cannot be killed until it is answered. */
const STUCK_MS = 10_000;

/** What a boot needs of volumes. Calls for one machine must not overlap. */
export interface Mounts {
  /** Makes its mounts ready, and returns what its runtime must bind. If this fails, the caller clears the boot. */
  attach(spec: BootSpec, idBase: number, signal?: AbortSignal): Promise<Bind[]>;
  /** Takes over a boot's mounts, and makes writable those that have become so. */
  apply(spec: BootSpec): Promise<void>;
  /** `dismantled` resolves when the boot is gone. Writes to buckets carry on being sent. */
  release(machineId: string, dismantled: Promise<void>): Promise<void>;
}

export async function openVolumes(
  site: Pick<Site, "home" | "log" | "pool" | "network" | "cgroups">,
  cores: number[],
): Promise<{ volumes: HostVolumes; mounts: Mounts }> {
  const { home, pool } = site;
  const area = join(pool.root, VOLUME_AREAS.named);
  const turns = createTurns();
  const treesOf = new Map<string, string[]>();
  const helpers = await openHelpers(site, cores);
  const buckets = await openBuckets(site, helpers);
  const isMounted = (tree: string): boolean => [...treesOf.values()].some((trees) => trees.includes(tree));
  const repositories = openRepositories({ pool, helpers, isMounted });
  const cacheIdOf = (machineId: string, index: number): string => `b-${machineId.replace(/^m-/, "")}-${index}`;

  function holdTrees({ machineId, mounts = [] }: BootSpec): void {
    const trees = mounts.flatMap((each) =>
      each.kind === "repository" ? [repositories.treeOf(each, each.commit)] : [],
    );
    if (trees.length > 0) treesOf.set(machineId, trees);
  }

  async function prepareVolume({ volumeId, size, mayBeNew, path }: MountSpec & { kind: "volume" }): Promise<string> {
    const volume = namedVolume(pool, volumeId);
    if (!mayBeNew && !volume.exists()) throw new Error(`the volume for ${path} is missing from the storage pool`);
    await mkdir(area, { recursive: true });
    await turns.take(volumeId, () => volume.ensure(size));
    return volume.path;
  }

  /** Files keep the guest's own ids, so machines with different ranges agree on who owns them. */
  async function fillMapped(machineId: string, index: number, source: string, readOnly: boolean): Promise<void> {
    using mapping = await createMountMapping((await stat(bootPaths(home, machineId).directory)).gid);
    await using idMap = await open(mapping.path("user"));
    await slotAt(home, machineId, index).fill({ source, readOnly, idMap: idMap.fd });
  }

  async function fill(spec: BootSpec, mount: MountSpec, index: number, signal?: AbortSignal): Promise<void> {
    const { machineId } = spec;
    if (mount.kind === "volume") return fillMapped(machineId, index, await prepareVolume(mount), mount.readOnly);
    if (mount.kind === "repository") {
      const commit = await repositories.checkOut(mount, mount.commit, signal);
      return fillMapped(machineId, index, repositories.treeOf(mount, commit), true);
    }
    const { projectId, source, location, secret } = mount;
    const place = { id: cacheIdOf(machineId, index), machineId, index, limit: spec.limits.disk };
    return buckets.attach({ version: 1, ...place, projectId, source, location, secret }, mount.key, mount.readOnly);
  }

  return {
    mounts: {
      async attach(spec, idBase, signal) {
        const { machineId, mounts = [] } = spec;
        if (mounts.length === 0) return [];
        holdTrees(spec);
        await openSlots(home, machineId, idBase);
        await allEnded(mounts.map((mount, index) => fill(spec, mount, index, signal)));
        return mounts.map(({ path, readOnly }, index) => ({
          source: slotAt(home, machineId, index).path,
          destination: path,
          readOnly,
        }));
      },
      async apply(spec) {
        holdTrees(spec);
        for (const [index, mount] of (spec.mounts ?? []).entries()) {
          const slot = slotAt(home, spec.machineId, index);
          if (mount.readOnly || slot.isWritable() || !slot.isFilled()) continue;
          await (mount.kind === "bucket"
            ? buckets.makeWritable(cacheIdOf(spec.machineId, index))
            : fill(spec, mount, index));
        }
      },
      async release(machineId, dismantled) {
        const isGone = await within(
          dismantled.then(() => true),
          STUCK_MS,
        );
        if (!isGone) await buckets.interrupt(machineId);
        await dismantled;
        treesOf.delete(machineId);
        await buckets.release(machineId);
      },
    },
    volumes: {
      list: async () => ({
        volumes: await Promise.all(
          (await namesIn(area)).map(async (id) => ({ id, bytes: await namedVolume(pool, id).used() })),
        ),
        buckets: await buckets.listBuckets(),
        repositories: await repositories.list(),
      }),
      async remove(volumeId) {
        await pool.removable();
        await turns.take(volumeId, () => namedVolume(pool, volumeId).remove());
      },
      checkBucket: (location, key) => checkBucket(helpers, location, key),
      listBuckets: buckets.listBuckets,
      setBucketKey: buckets.setBucketKey,
      discardBucket: buckets.discardBucket,
      takeNews: buckets.takeNews,
      listRefs: repositories.listRefs,
      checkOut: (remote, commit) => repositories.checkOut(remote, commit),
      removeCommits: repositories.removeCommits,
    },
  };
}
