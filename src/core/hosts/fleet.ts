import type { Arrival } from "../../host/interface/exports.ts";
import type { Host } from "../../host/interface/host.ts";
import type { HostLease } from "../../host/interface/lease.ts";
import type { BootRef } from "../../host/interface/machines.ts";
import type { HostNetwork, Ledger } from "../../host/interface/network.ts";
import { createTurns, type Turns } from "../../lib/turns.ts";
import type { Row } from "../../store/tables.ts";
import type { Core } from "../core.ts";
import type { Membership } from "./membership.ts";

/** `leaseLeft` is in milliseconds, as of the reading. */
export type HostRow = Row<"hosts"> & { leaseLeft: number };

/** This server's connection to one host. It reconnects by itself. */
export interface HostLink extends Host, Disposable {
  lease: HostLease;
  connected(): boolean;
  /** Throws why it is not connected. */
  ready(): Promise<{ id: string }>;
  onConnected(listener: () => void): void;
  /** While this is held, its exits, ledger calls and inside connections come to this server. */
  steward(): Disposable;
}

export interface FleetParts {
  leaseMs: number;
  membership: Membership;
  connect(host: Pick<HostRow, "name" | "address">, identity: () => string | undefined): HostLink;
}

/** What a server holds of the hosts, as of its last look at the database. */
export interface Fleet extends FleetParts {
  hosts: Map<string, { row: HostRow; link: HostLink }>;
  /** The machines for which this server has set room aside. */
  claimed: Set<string>;
  /** The host that is reading each export. */
  arrivals: WeakMap<Arrival, string>;
  /** Those that core gave the router, for what any host reports. */
  listeners: {
    exit: ((boot: BootRef) => void)[];
    inside: Parameters<HostNetwork["onInsideConnection"]>[0][];
    ledger: PromiseWithResolvers<Ledger>;
    order: Turns;
  };
}

export function createFleet(parts: FleetParts): Fleet {
  return {
    ...parts,
    hosts: new Map(),
    claimed: new Set(),
    arrivals: new WeakMap(),
    listeners: { exit: [], inside: [], ledger: Promise.withResolvers(), order: createTurns() },
  };
}

export type FleetCore = Core & { fleet: Fleet };

export const inFleet = (core: Core): core is FleetCore => core.fleet !== undefined;
