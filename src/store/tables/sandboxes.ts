import type { NetworkMode } from "../../contract/network/policy.ts";
import type { Json } from "../json.ts";
import type { Bit } from "../tables.ts";

/** What a client asked of the network, in its own words. */
export interface NetworkWish {
  internet?: boolean | undefined;
  allowOut?: string[] | undefined;
  denyOut?: string[] | undefined;
}

export interface SandboxNetwork {
  wish: NetworkWish;
  /** The most that its template lets it have. */
  ceiling: NetworkMode;
  /** The rules that the wish became. The next wish replaces these, and leaves the machine's other rules alone. */
  rules: string[];
}

/** A machine that was made through the E2B door. */
interface SandboxTable {
  machineId: string;
  template: string;
  metadata: Json<Record<string, string>>;
  defaultUser: string;
  network: Json<SandboxNetwork>;
  publicPorts: Bit;
  /** The seconds that it was made with. */
  timeout: number;
  onTimeout: "kill" | "pause" | "pauseDisk";
  endAt: number;
  pausedAt: number | null;
  /** It was paused, and something other than `connect` woke it. So `endAt` pauses it, whatever `onTimeout` says. */
  pausesAgain: Bit;
  /** Seconds from `pausedAt` until it is deleted. */
  pausedRetention: number | null;
}

export interface SandboxTables {
  sandboxes: SandboxTable;
  /** Which keys were given a sandbox's token. The token itself is derived, and stored nowhere. */
  sandboxTokens: { machineId: string; keyId: string };
  sandboxSamples: { machineId: string; at: number; cpuMs: number; memory: number; disk: number };
}
