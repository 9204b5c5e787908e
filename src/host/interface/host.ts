// All that core may ask of a host: plain data and byte streams, so that a host can be remote.

import type { Isolation } from "../../contract/api/machines.ts";
import type { HostCommands } from "./commands.ts";
import type { HostDiff } from "./diff.ts";
import type { HostEval } from "./eval.ts";
import type { HostExports } from "./exports.ts";
import type { HostImages } from "./images.ts";
import type { HostLease } from "./lease.ts";
import type { HostMachines } from "./machines.ts";
import type { HostNetwork } from "./network.ts";
import type { HostObjects } from "./objects.ts";
import type { HostObserver } from "./observer.ts";
import type { HostRebuild } from "./rebuild.ts";
import type { HostStorage } from "./storage.ts";
import type { HostVolumes } from "./volumes.ts";

export type { HostImage } from "./images.ts";

export interface HostCapacity {
  cpus: number;
  /** Bytes, as are the rest. */
  memory: number;
  memoryAvailable: number;
  /** What machines can still write. */
  diskRoom: number;
  /** Machines are paused, as the disk under the pool is full or the pool has turned read-only. */
  diskTrouble?: boolean;
  tiers: Isolation[];
}

export interface Host {
  capacity(): Promise<HostCapacity>;
  images: HostImages;
  storage: HostStorage;
  volumes: HostVolumes;
  machines: HostMachines;
  commands: HostCommands;
  diff: HostDiff;
  observer: HostObserver;
  rebuild: HostRebuild;
  exports: HostExports;
  objects: HostObjects;
  eval: HostEval;
  /** The argv of an SFTP server on stdin and stdout, which runs in any machine. */
  sftpServer: string[];
  network: HostNetwork;
  /** Only a fleet's hosts need one. */
  lease?: HostLease;
}
