import type { Accelerator, Isolation } from "../../contract/api/machines.ts";
import type { Policy } from "../../contract/network/policy.ts";
import type { GuestFiles, GuestServices, GuestSockets, ServiceSpec } from "./guest.ts";
import type { DiskRef } from "./storage.ts";
import type { MountSpec } from "./volumes.ts";

export type { GuestListener } from "./guest.ts";

/** One run of a machine, from a start to a stop. A call that names an earlier one is refused. */
export interface BootRef {
  machineId: string;
  generation: number;
}

export interface BootStatus extends BootRef {
  asleep: boolean;
  /** It stands still after `save`. */
  paused: boolean;
  /** Why it did not carry on from the state that it was to. */
  fellBack?: string | undefined;
  accelerator?: Accelerator | undefined;
}

/** The saved state on a machine's disk, for a boot to carry on from. */
export interface Resumption {
  stateId: string;
  /** New ids for its commands, each of which gets a copy of its log. The others keep their id and their log. */
  commandIds: Record<string, string>;
}

/** Sizes are bytes. */
export interface MachineLimits {
  cpus: number;
  memory: number;
  disk: number;
  pids: number;
}

/** All that a boot should be. `limits`, `policy` and `services` can change while it runs. */
export interface BootSpec extends BootRef, DiskRef {
  hostname: string;
  isolation: Isolation;
  imageDigest: string;
  limits: MachineLimits;
  policy: Policy;
  services: ServiceSpec[];
  mounts?: MountSpec[];
  /** It is kept ready. It starts nothing, not even systemd, until a spec without this gives it its name. */
  unclaimed?: boolean;
}

/**
 * `clean` shuts the guest down. `abrupt` ends its commands, stores their last output, and cuts the power.
 * `discard` kills it as it stands, so one that is frozen never runs again. What only the guest still held is lost.
 */
export type StopManner = "clean" | "abrupt" | "discard";

export interface BootUsage {
  cpuSeconds: number;
  memory: number;
  pids: number;
}

/** Counters that rise while a machine is at work. */
export interface BootActivity extends BootRef {
  cpuSeconds: number;
  trafficBytes: number;
}

/** `trafficBytes` is null if the gateway does not say. */
export interface BootCounters extends BootRef, BootUsage {
  state: "awake" | "asleep" | "ended";
  trafficBytes: number | null;
}

/** The inside of a running machine. Whatever comes back from it is untrusted. */
export interface Guest extends GuestSockets, Omit<GuestServices, "setServices"> {
  files: GuestFiles;
}

/** Each call is idempotent. Core makes one change to a machine at a time. */
export interface HostMachines {
  /** What really runs, including what an earlier server started. */
  list(): Promise<BootStatus[]>;
  status(machineId: string): Promise<BootStatus | undefined>;
  /**
   * Resolves once the machine takes commands. A start that fails leaves nothing behind. Saved state is used once or
   * not at all: it is gone from the disk afterwards. If it cannot be loaded, the machine boots, and its status says why.
   */
  start(
    spec: BootSpec,
    options: { resume?: Resumption | undefined; signal?: AbortSignal | undefined; epoch?: number | undefined },
  ): Promise<void>;
  /** Brings a boot that exists in line with `spec`. After a server restart, this adopts it. */
  apply(spec: BootSpec): Promise<void>;
  /** `reason` goes to the commands that this interrupts. `signal` cuts a clean stop short. */
  stop(boot: BootRef, options: { manner: StopManner; reason: string; signal?: AbortSignal }): Promise<void>;
  sleep(boot: BootRef): Promise<void>;
  wake(boot: BootRef): Promise<void>;
  /** Pauses it, and writes its memory to its disk, where a snapshot takes it along. Failed or not, `carryOn` or `stop` follows. */
  save(boot: BootRef, stateId: string): Promise<void>;
  /** Adds the logs of these commands, as far as they go, and makes the saved state durable. */
  seal(boot: BootRef, commandIds: string[]): Promise<void>;
  /** Takes the saved state off its disk, and lets it go on. It need not be paused. */
  carryOn(boot: BootRef): Promise<void>;
  usage(boot: BootRef): Promise<BootUsage>;
  activity(machineIds: readonly string[]): Promise<BootActivity[]>;
  /** With `takeEnded`, first the last counters of each of their boots that has ended since that was last asked. */
  counters(machineIds: readonly string[], options: { takeEnded: boolean }): Promise<BootCounters[]>;
  guest(boot: BootRef): Promise<Guest>;
  /** Called when a boot ends with no `stop`, after the host has cleaned up. */
  onExit(listener: (boot: BootRef) => void): void;
}
