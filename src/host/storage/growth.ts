import { GiB, MiB } from "../../contract/units.ts";

/** More than a fast writer fills between two looks at the pool. */
const HEADROOM = 8 * GiB;
const STEP = 4 * GiB;

export interface Space {
  /** The pool file's length. */
  size: number;
  /** Free inside the pool. */
  free: number;
  /** What the sparse file takes of the host's disk. */
  onHost: number;
  hostFree: number;
}

export interface GrowthLimits {
  maxSize?: number | undefined;
  /** Left free on the host's disk. */
  reserve: number;
}

/**
 * How long the pool file should be. If the host's disk filled under it, the pool would turn read-only for every
 * machine, so it never promises more than the host could give.
 */
export function nextSize(space: Space, limits: GrowthLimits): number {
  if (space.free >= HEADROOM) return space.size;
  const wanted = space.size + HEADROOM - space.free + STEP;
  const possible = Math.min(limits.maxSize ?? Number.POSITIVE_INFINITY, space.onHost + space.hostFree - limits.reserve);
  const size = Math.floor(Math.min(wanted, possible) / (64 * MiB)) * 64 * MiB;
  return Math.max(space.size, size);
}

/** What machines can still write before the pool or the host's reserve is reached. */
export function room(space: Space, limits: GrowthLimits): number {
  const used = space.size - space.free;
  const trimmable = Math.max(0, space.onHost - used);
  const inPool = Math.max(space.free, (limits.maxSize ?? Number.POSITIVE_INFINITY) - used);
  return Math.max(0, Math.min(inPool, space.hostFree - limits.reserve + trimmable));
}
