import type { Isolation, MachineInfo } from "./machines.ts";

export interface FleetHost {
  name: string;
  /** Null for a server's own host. */
  address: string | null;
  /** Only a ready host takes new machines. A lost one's may be brought back elsewhere. */
  state: "ready" | "unhealthy" | "unreachable" | "lost";
  /** It takes no new machines, and those that it has are being moved off. */
  draining: boolean;
  /** What holds its drain up. */
  drainProblem: string | null;
  /** Those whose disk it has, in every project. */
  machines: number;
  /** Those of them that are started. */
  running: number;
  /** Snapshots that exist nowhere else. */
  soleSnapshots: number;
  /** Images that a name means, and that exist nowhere else. */
  soleImages: number;
  cpus: number;
  /** Bytes, as are the next two. */
  memory: number;
  memoryPromised: number;
  diskRoom: number;
  tiers: Isolation[];
  lostAt: string | null;
}

export interface RecoveryResult<Machine = MachineInfo> {
  machine: Machine;
  /** Its disk is as it was then. What it wrote later is not in it. */
  uploadedAt: string;
}
