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

/** The size to go back to, if other programs have taken space that the pool was counting on. */
export function smallerSize(space: Space, limits: GrowthLimits): number | undefined {
  const possible = Math.floor((space.onHost + space.hostFree - limits.reserve) / (64 * MiB)) * 64 * MiB;
  // Shrinking can move data, which takes room of its own. A little over is left alone, or it would never rest.
  const worthwhile = space.size - possible > Math.max(128 * MiB, limits.reserve / 4);
  return worthwhile && space.hostFree > 2 * marks(limits).pauseBelow ? possible : undefined;
}

/** Bytes free on the host at which machines are paused and resumed, and the size of the ballast. */
export function marks({ reserve }: GrowthLimits): { ballast: number; pauseBelow: number; resumeAt: number } {
  const ballast = Math.min(GiB, Math.floor(reserve / 4));
  const pauseBelow = Math.max(16 * MiB, ballast / 2);
  return { ballast, pauseBelow, resumeAt: ballast + 2 * pauseBelow };
}
