// Subvolumes with a size limit and a life of their own: named volumes, and the caches of buckets and repositories.

import { existsSync } from "node:fs";
import { chmod, readdir } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../lib/system-errors.ts";
import { commit, createSubvolume } from "../storage/btrfs.ts";
import { removeSubvolume } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";

/** Directories at the top of the pool. */
export const VOLUME_AREAS = { named: "volumes", buckets: "bucket-caches", repositories: "git-caches" } as const;

export async function namesIn(directory: string): Promise<string[]> {
  return (await unless("ENOENT", readdir(directory))) ?? [];
}

/** `id` names its quota group, as a machine's id does. */
export function limitedAt(pool: Pool, id: string, path: string) {
  const account = { machineId: id, disk: path };
  return {
    path,
    exists: (): boolean => existsSync(path),
    /** Makes it if it is missing. */
    async ensure(bytes: number): Promise<void> {
      const isNew = !existsSync(path);
      if (isNew) {
        await createSubvolume(path, { group: await pool.quotas.groupFor(id) });
        await chmod(path, 0o755);
      }
      await pool.quotas.limit(account, bytes);
      if (isNew) await commit(pool.root);
    },
    used: async (): Promise<number> => (await unless("ENOENT", pool.quotas.used(account))) ?? 0,
    async remove(): Promise<void> {
      if (!existsSync(path)) return;
      await removeSubvolume(pool, path);
      await pool.quotas.retireMachine(id);
    },
  };
}

export function namedVolume(pool: Pool, id: string): ReturnType<typeof limitedAt> {
  if (!/^[\w-]+$/.test(id)) throw new Error("that is not a volume's id");
  return limitedAt(pool, id, join(pool.root, VOLUME_AREAS.named, id));
}
