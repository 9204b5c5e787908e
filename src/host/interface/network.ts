import type { Duplex } from "node:stream";
import type { NetworkEvent } from "../../contract/network/control.ts";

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
}
