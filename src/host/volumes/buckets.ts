// Keeps an rclone running for each bucket that a machine has mounted, and afterwards until all that it wrote is sent.
import { constants } from "node:fs";
import { access, readFile, stat, truncate, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { MiB } from "../../contract/units.ts";
import { unless } from "../../lib/system-errors.ts";
import { createTurns } from "../../lib/turns.ts";
import { eventually, repeat } from "../../lib/waiting.ts";
import type { BucketKey, BucketNews, HostVolumes } from "../interface/volumes.ts";
import { bootPaths } from "../machines/boot-record.ts";
import type { Site } from "../machines/site.ts";
import { bucketCacheOf, type CacheRecord, readCacheRecords } from "./bucket-cache.ts";
import type { Helpers } from "./helpers.ts";
import { mountBucket } from "./rclone.ts";
import { slotAt } from "./slots.ts";

/** How long a stop or a new key waits for uploads. */
const SETTLE_MS = 10_000;
/** With no way to the bucket, it waits only for rclone to note the files that were just closed. */
const CLOSE_MS = 1000;
const RETRY_MS = { first: 5000, last: 3_600_000 };
const NEWS_KEPT = 1000;

interface Bucket {
  record: CacheRecord;
  /** Undefined until core has said. */
  key?: BucketKey | null;
  /** How often rclone has been started in a row without curing anything, and when it may next be. */
  tries: number;
  retryAt: number;
  toldUnsent?: boolean;
}

export interface Buckets extends Pick<HostVolumes, "listBuckets" | "setBucketKey" | "discardBucket" | "takeNews"> {
  /** Fills the machine's slot. */
  attach(record: CacheRecord, key: BucketKey | null, readOnly: boolean): Promise<void>;
  makeWritable(cacheId: string): Promise<void>;
  /** Fails the calls that a machine is stuck in. What it wrote stays. */
  interrupt(machineId: string): Promise<void>;
  /** After the machine has stopped. */
  release(machineId: string): Promise<void>;
}

export async function openBuckets(
  { home, pool, log }: Pick<Site, "home" | "pool" | "log">,
  helpers: Helpers,
): Promise<Buckets> {
  const buckets = new Map<string, Bucket>();
  for (const record of await readCacheRecords(pool)) buckets.set(record.id, { record, tries: 0, retryAt: 0 });
  const turns = createTurns();
  const news: BucketNews[] = [];

  const partsOf = ({ record }: Bucket) => {
    const helper = helpers.named(record.id);
    const [cache, slot] = [bucketCacheOf(pool, record), slotAt(home, record.machineId, record.index)];
    return { helper, cache, slot, stampFile: join(helper.directory, "stamp") };
  };
  const inTurn = (id: string, work: (bucket: Bucket) => Promise<void>): Promise<void> =>
    turns.take(id, async () => {
      const bucket = buckets.get(id);
      if (bucket) await work(bucket);
    });
  const idsOf = (machineId: string): string[] =>
    [...buckets].flatMap(([id, { record }]) => (record.machineId === machineId ? [id] : []));

  function tell({ record }: Bucket, kind: BucketNews["kind"], reason: string): void {
    const { id: cacheId, machineId, projectId, source } = record;
    if (news.length < NEWS_KEPT) news.push({ kind, cacheId, machineId, projectId, source, reason });
  }

  /** Gives uploads a moment. */
  async function settle(bucket: Bucket): Promise<void> {
    const { helper, cache } = partsOf(bucket);
    const isDone = async (): Promise<boolean> => !(await helper.cgroup.populated()) || !(await cache.hasUnsent());
    await eventually(isDone, bucket.key === null ? CLOSE_MS : SETTLE_MS);
  }

  /** Kills rclone at a moment when it is not in the middle of a note. */
  async function stop(bucket: Bucket): Promise<void> {
    const { helper, cache } = partsOf(bucket);
    await eventually(async () => {
      if (!(await helper.cgroup.populated())) return true;
      if ((await helper.cgroup.freeze(1000)) && !(await cache.hasTornNote())) return true;
      await helper.cgroup.thaw();
      return false;
    }, 2000);
    await helper.end();
  }

  /** rclone takes up the unsent files that it finds in its cache. `readOnly` is for the slot, if there is to be one. */
  async function start(bucket: Bucket, key: BucketKey, readOnly: boolean | undefined): Promise<void> {
    const { helper, cache, slot, stampFile } = partsOf(bucket);
    const { machineId, location, limit } = bucket.record;
    bucket.retryAt = Date.now() + Math.min(RETRY_MS.first * 2 ** bucket.tries++, RETRY_MS.last);
    await stop(bucket);
    try {
      const owner = readOnly === undefined ? 0 : (await stat(bootPaths(home, machineId).directory)).gid;
      await mountBucket(helper, { location, limit, owner, data: cache.data, notes: cache.notes }, key);
      if (readOnly !== undefined) await slot.fill({ source: helper.mountPoint, readOnly });
      await writeFile(stampFile, key.stamp);
    } catch (error) {
      await helper.end();
      throw error;
    }
  }

  async function restart(bucket: Bucket, key: BucketKey, reason: string): Promise<void> {
    const { slot } = partsOf(bucket);
    await start(bucket, key, slot.isFilled() ? !slot.isWritable() : undefined);
    if (slot.isFilled()) tell(bucket, "remounted", reason);
  }

  async function remove(bucket: Bucket): Promise<void> {
    const { helper, cache } = partsOf(bucket);
    await helper.end();
    await cache.remove();
    buckets.delete(bucket.record.id);
  }

  async function tend(bucket: Bucket): Promise<void> {
    const { helper, cache, slot, stampFile } = partsOf(bucket);
    // A pool that has turned read-only is about to be mounted again, and nothing may hold it then.
    if (
      !(await unless(
        ["EROFS", "ENOENT"],
        access(pool.root, constants.W_OK).then(() => true),
      ))
    )
      return helper.end();
    const mounted = slot.isFilled();
    if (!mounted && !(await cache.hasUnsent())) {
      if (bucket.toldUnsent) tell(bucket, "sent", "");
      return remove(bucket);
    }
    // Without its stamp, a server died while starting it.
    const running = (await helper.cgroup.populated()) && (await unless("ENOENT", stat(stampFile))) !== undefined;
    const said = await helper.said();
    if (!mounted && !bucket.toldUnsent) {
      bucket.toldUnsent = true;
      tell(bucket, "unsent", bucket.key === null ? "its secret is gone" : said);
    }
    if (running && mounted) {
      if (Date.now() >= bucket.retryAt) bucket.tries = 0;
      const output = join(helper.directory, "stderr");
      if ((await stat(output)).size > MiB) await truncate(output);
      return;
    }
    // After an error rclone may have given up on a file, until its next start.
    if (bucket.key && Date.now() >= bucket.retryAt && (!running || said !== ""))
      await restart(bucket, bucket.key, "rclone had stopped");
  }

  const warn = (id: string) => (err: unknown) => log.warn({ err, cache: id }, "cannot look after a bucket's mount");
  async function tendAll(): Promise<void> {
    for (const id of buckets.keys()) if (!turns.busy(id)) inTurn(id, tend).catch(warn(id));
  }
  repeat(1000, tendAll, warn(""));

  return {
    attach: (record, key, readOnly) =>
      turns.take(record.id, async () => {
        if (!key)
          throw new Error(`${record.source} needs the secret ${record.secret}, which is gone or does not fit it`);
        const bucket = { record, key, tries: 0, retryAt: 0 };
        buckets.set(record.id, bucket);
        await partsOf(bucket).cache.ensure(helpers.user);
        await start(bucket, key, readOnly);
        Object.assign(bucket, { tries: 0, retryAt: 0 });
      }),
    makeWritable: (id) =>
      inTurn(id, async (bucket) => {
        const { helper, slot } = partsOf(bucket);
        await slot.allowWrites();
        // Otherwise its next start does this.
        if (await helper.cgroup.populated()) await slot.fill({ source: helper.mountPoint, readOnly: false });
      }),
    async interrupt(machineId) {
      for (const id of idsOf(machineId)) await inTurn(id, stop);
    },
    async release(machineId) {
      const finish = (bucket: Bucket): Promise<void> => settle(bucket).then(() => tend(bucket));
      await Promise.all(idsOf(machineId).map((id) => inTurn(id, finish).catch(warn(id))));
    },

    listBuckets: () =>
      Promise.all(
        [...buckets.values()].map(async (bucket) => {
          const { id, machineId, projectId, source, location, secret } = bucket.record;
          const { cache, slot } = partsOf(bucket);
          const keyStamp = bucket.key === null ? "" : (bucket.key?.stamp ?? null);
          const state = { keyStamp, mounted: slot.isFilled(), bytes: await cache.used() };
          return { id, machineId, projectId, source, location, secret, ...state };
        }),
      ),
    setBucketKey: (id, key) =>
      inTurn(id, async (bucket) => {
        const { helper, stampFile } = partsOf(bucket);
        Object.assign(bucket, { key, tries: 0, retryAt: 0 });
        if (!(await helper.cgroup.populated())) return;
        if (!key || key.stamp === (await unless("ENOENT", readFile(stampFile, "utf8"))))
          return helper.setPolicy(key?.policy ?? null);
        await settle(bucket);
        await restart(bucket, key, "its secret was set again").catch(warn(id));
      }),
    discardBucket: (id) => inTurn(id, async (bucket) => (partsOf(bucket).slot.isFilled() ? undefined : remove(bucket))),
    takeNews: async () => news.splice(0),
  };
}
