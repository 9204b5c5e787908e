import type { Duplex } from "node:stream";
import type { NetworkEvent } from "../../contract/network/control.ts";
import type { LedgerAnswer, LedgerCall, Outcome, StoredRequest } from "../../contract/network/ledger.ts";
import type { Policy } from "../../contract/network/policy.ts";

/** Resolves to nothing if it failed. Calls come in the order in which the gateway made them. */
export type Ledger = (call: LedgerCall) => Promise<LedgerAnswer | undefined>;

/** A machine's policy travels in its `BootSpec`. This is the rest. */
export interface HostNetwork {
  /** The rules that a preset stands for on this host. Throws `unsupported` if it has none. */
  expandPreset(name: string): Promise<string[]>;
  /** Takes each connection that a machine makes to `berth.internal`. `machineId` is where it arrived, so it can be trusted. */
  onInsideConnection(listener: (machineId: string, connection: Duplex) => void): void;
  /** Closes a started machine's network, whatever that takes, until its next `apply` or `start`. */
  cutOff(machineId: string): Promise<void>;
  /** Takes the decisions made since the last call, up to this instant. Equal ones may be merged. They are untrusted. */
  takeEvents(): Promise<NetworkEvent[]>;
  /** Says who answers for the ledger. Until then, the gateway's calls wait. */
  serveLedger(ledger: Ledger): void;
  /** Starts sending a held request under `policy`. The ledger is told the outcome. */
  deliver(errand: { machineId: string; policy: Policy; attempt: string; request: StoredRequest }): Promise<void>;
  /** Sends a request of the server's own. It can reach only what a machine with `policy` could. */
  notify(policy: Policy, request: StoredRequest): Promise<Outcome>;
  /** The attempts of which the ledger may still hear the outcome. */
  openAttempts(): Promise<string[]>;
}
