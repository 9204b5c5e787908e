import type { Images } from "../images/store.ts";
import type { Tree } from "../interface/diff.ts";
import type { Unfolder } from "../runtimes/microvm/unfold.ts";
import { snapshotPath } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";
import type { Layers } from "./walker/jobs.ts";
import type { Walker } from "./walker/run.ts";

/** What reading snapshots stands on. */
export interface Readers {
  pool: Pool;
  images: Images;
  walker: Walker;
  unfolder: Unfolder;
}

/** Where the walker finds a tree, until this is disposed. */
export async function openLayers(readers: Readers, { imageDigest, snapshotId }: Tree): Promise<Layers & Disposable> {
  const image = readers.images.rootOf(imageDigest);
  const disk = snapshotId === null ? undefined : await readers.unfolder.open(snapshotPath(readers.pool, snapshotId));
  return { image, disk: disk?.path ?? null, [Symbol.dispose]: () => disk?.[Symbol.dispose]() };
}
