// When a lease is renewed, and when a host is given up.

/** Any server that reaches the host renews it. Whichever looks first does, so no server need be in charge of it. */
export const isDue = (leaseLeft: number, leaseMs: number): boolean => leaseLeft < leaseMs * 0.8;

/** A server's unbroken watch over a lease that has not changed. Times are on its own monotonic clock. */
export interface Vigil {
  /** Anything that differs after a renewal. */
  lease: string;
  since: number;
  lastLook: number;
}

/** After a gap in its own watch a server starts again: it was the database or itself that was away, and maybe not the host. */
export function keepVigil(vigil: Vigil | undefined, lease: string, now: number, leaseMs: number): Vigil {
  const unbroken = vigil?.lease === lease && now - vigil.lastLook < leaseMs / 2;
  return { lease, since: unbroken ? vigil.since : now, lastLook: now };
}

/**
 * The host counts from before the renewal that this server first saw at `since`, so its lease has ended whatever the
 * database's clock does. The quarter on top is for clocks that run at different rates, and for the gateway to act.
 */
export function hasSurelyLapsed(vigil: Vigil, leaseLeft: number, leaseMs: number): boolean {
  return leaseLeft < 0 && vigil.lastLook - vigil.since >= leaseMs * 1.25;
}
