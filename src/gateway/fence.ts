// In a fleet, nothing goes out once the host's lease has lapsed, as its machines may be started elsewhere. The gateway
// keeps the deadline itself, since it and the machines outlive the process that hears of renewals.
import { sinceBoot } from "../lib/host-clock.ts";

/** Timers stand still during a suspend, so the clock is looked at often. */
const LOOK_MS = 100;

export interface Fence {
  /** By `sinceBoot`. With nothing, no lease is needed. */
  openUntil(deadline: number | undefined): void;
  isShut(): boolean;
  /** Calls `cut` when it shuts, unless the returned function was called first. */
  guard(cut: () => void): () => void;
}

export function createFence(): Fence {
  const guarded = new Set<() => void>();
  let deadline: number | undefined;
  let timer: NodeJS.Timeout | undefined;
  const isShut = (): boolean => deadline !== undefined && sinceBoot() >= deadline;
  const look = (): void => (isShut() ? guarded.forEach((cut) => cut()) : undefined);
  return {
    openUntil(next) {
      deadline = next;
      clearInterval(timer);
      if (next !== undefined) timer = setInterval(look, LOOK_MS).unref();
    },
    isShut,
    guard(cut) {
      guarded.add(cut);
      return () => guarded.delete(cut);
    },
  };
}
