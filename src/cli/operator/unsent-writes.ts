// A machine's writes to a mounted bucket are the bucket's, so they must not go with the home unnoticed.
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { BerthError } from "../../contract/errors.ts";
import { mountLoopFile } from "../../host/storage/loop-file.ts";
import { closePool } from "../../host/storage/pool.ts";
import { hasUnsent, readCacheRecords } from "../../host/volumes/bucket-cache.ts";
import type { Home } from "../../lib/home.ts";
import { messageOf } from "../../lib/system-errors.ts";

async function bucketsOwedIn(root: string): Promise<string[]> {
  const owed = new Set<string>();
  for (const record of await readCacheRecords({ root })) if (await hasUnsent({ root }, record)) owed.add(record.source);
  return [...owed];
}

async function bucketsOwedInFile(home: Home): Promise<string[]> {
  if (!existsSync(home.poolFile)) return [];
  await mkdir(home.poolMount, { recursive: true, mode: 0o700 });
  await mountLoopFile(home.poolFile, home.poolMount);
  return bucketsOwedIn(home.poolMount).finally(() => closePool(home));
}

/** The home is down, so nothing more is written. Without `poolDirectory`, the pool is the home's file. */
export async function refuseUnsentWrites(home: Home, poolDirectory: string | undefined): Promise<void> {
  const owed = await (poolDirectory ? bucketsOwedIn(poolDirectory) : bucketsOwedInFile(home)).catch(
    (cause: unknown) => {
      throw new BerthError("conflict", `cannot tell whether the pool holds unsent writes: ${messageOf(cause)}`, {
        hint: "nothing was deleted; to go ahead without knowing, add --discard-unsent",
        cause,
      });
    },
  );
  if (owed.length === 0) return;
  throw new BerthError("in_use", `writes to ${owed.join(", ")} have not been sent, so nothing was deleted`, {
    hint: "start the server again, which sends them when it can, or give them up with --discard-unsent",
  });
}
