// What an isolation tier implements. All else is common to the tiers, in ../machines: the run directory, the range of
// ids, the cgroup (which freezes, measures and kills a boot), the disk's quota, and talking to the agent.

import type { Duplex } from "node:stream";
import type { Accelerator } from "../../contract/api/machines.ts";
import type { GuestSettings } from "../../contract/guest/calls.ts";
import type { Home } from "../../lib/home.ts";
import type { GuestConnection } from "../guest/connection.ts";
import type { BootSpec, MachineLimits } from "../interface/machines.ts";
import type { Cgroup } from "../linux/cgroups.ts";
import type { Site } from "../machines/site.ts";
import type { Bind } from "./container/spec.ts";

/** What a boot has on the host. It outlives the server, and is removed whole when the boot ends. */
export interface BootPlace {
  home: Home;
  /** Under /run, for root and the group `idBase`. Mounts go below its `stage`, which is detached at the end. */
  directory: string;
  /** Every process of the boot must be in its `guest` child, and none may die with the server. */
  cgroup: Cgroup;
  /** The first of the host ids that are this boot's alone. */
  idBase: number;
}

/** What a server offers the boots that it holds. There is none when a boot is only being stopped. */
export interface Holder {
  /** Tells the agent its settings again. */
  greet(): Promise<void>;
  /** What counts against the machine's quota. */
  diskUsed(): Promise<number>;
}

export interface Launch extends BootPlace {
  spec: BootSpec;
  cores: number[];
  /** The machine's subvolume. A runtime keeps what it likes there, but for `live`. */
  disk: string;
  image: string;
  /** The agent and its tools. For saved state, those that it was saved with. */
  tools: string;
  /** Empty on a tier without the `mounts` capability. */
  mounts: Bind[];
  /** What `save` wrote, to carry on from. It is removed afterwards, so keep open what is still needed. */
  saved?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** One boot. It keeps nothing that matters in memory: the next server makes another from the same place. */
export interface Instance {
  /** A new stream to the agent, at once. It must close when the agent or the boot ends. See ../guest/serial-line.ts. */
  connect(): Duplex;
  /** How many times longer than usual its guest may take over anything. */
  patience?: number;
  accelerator?: Accelerator;
  /** Added to what the agent is told, each time that it is greeted. */
  settings?(limits: MachineLimits): Partial<GuestSettings>;
  /** The limits have changed, and the cgroup has them. A tier without the `resize` capability is not told. */
  resize?(limits: MachineLimits, cores: number[]): Promise<void>;
  /** Takes what it can of changed limits, on a tier without the `resize` capability. Not called while it is frozen. */
  applyLimits?(limits: MachineLimits): Promise<void>;
  /** About once a second while it is awake. */
  refresh?(limits: MachineLimits): Promise<void>;
  /** It has been thawed, and is about to take requests again. */
  woke?(agent: GuestConnection): Promise<void>;
  /** Brings what the guest has written into the subvolume, and holds its writes, for a snapshot or an abrupt stop. */
  quiesce?(agent: GuestConnection): Promise<AsyncDisposable>;
  /** How many processes the guest's own kernel has killed for memory. Without this, the cgroup is asked. */
  oomKills?(agent: GuestConnection): Promise<number>;
  /** CPU time that the runtime uses whether or not the guest is at work. It does not keep a machine awake. */
  ownCpuSeconds?(): Promise<number>;
  /** Without this, the disk's quota is asked. */
  diskIsFull?(agent: GuestConnection): Promise<boolean>;
  /** For a tier with the `live` capability. The cgroup is not frozen during any of these. */
  live?: {
    /** Stops the guest, while the runtime itself goes on. */
    pause(): Promise<void>;
    /** Writes a paused guest's state into an empty directory of its subvolume. Failed or not, it can then go on. */
    save(directory: string): Promise<void>;
    /** Lets the guest go on. It need not be paused, and an earlier server may have died in the middle of `save`. */
    unpause(): Promise<void>;
  };
}

export interface Runtime {
  /**
   * Undefined unless it is installed. State that was saved under another `version` is not loaded.
   * It is asked at every create, so it must be quick.
   */
  installed(home: Home): Promise<{ version: string } | undefined>;
  /** What the cgroup and the quota allow a machine with these limits, where the runtime needs some for itself. */
  allowance?(limits: MachineLimits): MachineLimits;
  /**
   * Links the network (`site.network.attach`) and starts the guest. The agent need not listen yet.
   * If this throws, the caller kills the cgroup, detaches the network and removes the place.
   */
  launch(site: Site, launch: Launch): Promise<void>;
  /** Once `launch` has a process in the cgroup, that finishes it alone. A restore then survives the server's death. */
  launchesAlone?: boolean;
  instanceAt(place: BootPlace, holder?: Holder): Instance;
}
