export interface Member {
  name: string;
  /** HOST:PORT of its `berth host`. */
  address: string;
  healthy: boolean;
  /** Its machines are to be moved off, as by `berth hosts drain`. */
  draining?: boolean;
}

/**
 * Which hosts there are. It decides where new machines may go, and never whether a machine may run: only a lease does,
 * so a membership that is wrong or silent stops nothing.
 */
export interface Membership {
  /** Throws if it cannot tell, and the last answer then stands. */
  members(signal: AbortSignal): Promise<Member[]>;
}

export function fixedMembership(hosts: { name: string; address: string }[]): Membership {
  return { members: async () => hosts.map((host) => ({ ...host, healthy: true })) };
}
