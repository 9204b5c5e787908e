// An imported image is as private as the machine that came with it. It has no name that `create` finds, only projects
// that stand on it see it, and it goes when the last of its machines and snapshots does.
import type { Core } from "../core.ts";
import { IMAGE_TURN, removeImageIfUnused, unusedImages } from "../storage/images.ts";

const holders = new WeakMap<Core, Map<string, number>>();

/** Keeps an image from being removed. Several may hold one at a time. */
export function holdImage(core: Core, digest: string): Promise<AsyncDisposable> {
  const counts = holders.get(core) ?? new Map<string, number>();
  holders.set(core, counts);
  const add = (step: number): Promise<void> =>
    core.turns.take(IMAGE_TURN, async () => {
      const count = (counts.get(digest) ?? 0) + step;
      if (count > 0) counts.set(digest, count);
      else counts.delete(digest);
      if (count > 0) core.unrecorded.add(digest);
      else core.unrecorded.delete(digest);
    });
  return add(1).then(() => ({ [Symbol.asyncDispose]: () => add(-1) }));
}

export async function removeUnusedImports(core: Core): Promise<void> {
  const imported = new Set(
    (await core.host.images.list()).filter((image) => image.imported).map(({ digest }) => digest),
  );
  if (imported.size === 0) return;
  for (const { digest } of await unusedImages(core)) if (imported.has(digest)) await removeImageIfUnused(core, digest);
}
