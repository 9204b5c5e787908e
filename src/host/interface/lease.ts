export interface LeaseState {
  /** The instant of asking, on the host's own clock. A grant counts from it. */
  ticket: string;
  /** Of the last grant since the host booted, or 0. */
  epoch: number;
}

/** A host of a fleet runs machines only while it has a lease. A server asks, renews it in the database, and then grants. */
export interface HostLease {
  ask(): Promise<LeaseState>;
  /** Refused if its epoch is older than one that was granted, or another process gave the ticket. */
  grant(lease: { ticket: string; epoch: number; ms: number }): Promise<void>;
}
