// A fleet's hosts, and where things are. On one host these tables are empty.
import type { Isolation, MachineSettings } from "../../contract/api/machines.ts";
import type { Json } from "../json.ts";
import type { Bit } from "../tables.ts";

/** What a host last said of itself. Sizes are bytes. */
export interface HostFacts {
  capacity: { cpus: number; memory: number; memoryAvailable: number; diskRoom: number; tiers: Isolation[] };
  images: {
    name: string;
    digest: string;
    bytes: number;
    createdAt: string;
    source?: string | undefined;
    imported?: boolean | undefined;
  }[];
  defaultImage: string;
  /** The digest of the image whose programs it uses. */
  ownImage: string;
  sftpServer: string[];
}

interface HostTable {
  name: string;
  address: string;
  /** The membership's word. */
  healthy: Bit;
  /** Of the home that first answered to the name. Another one, such as an empty one after a reinstall, is refused. */
  identity: string | null;
  draining: Bit;
  drainProblem: string | null;
  /** Rises each time that it is lost. A start that names another epoch is refused. */
  epoch: number;
  /** By the database's clock. On the host itself, the lease ends earlier. */
  leaseUntil: number;
  /** While this is set it gets no lease, and its machines may be started elsewhere. */
  lostAt: number | null;
  facts: Json<HostFacts> | null;
}

/** A machine's boots from this generation on, and so their commands' logs, are on this host. It outlives the machine. */
interface StayTable {
  machineId: string;
  fromGeneration: number;
  host: string;
  createdAt: number;
}

/** What a snapshot of a disk needs to know of the machine that has gone on without it. */
export interface Remains {
  machineId: string;
  generation: number;
  parentId: string | null;
  image: string;
  imageDigest: string;
  settings: Json<MachineSettings>;
  /** When its host was lost. The disk knows nothing of what came later, however late the snapshot is taken. */
  createdAt: number;
}

/** A disk or a snapshot that a host has. */
interface HoldingTable {
  id: string;
  host: string;
  /** An `account` is a machine's quota group, and is listed only while it waits to be removed. */
  kind: "disk" | "snapshot" | "account";
  /** What is to happen when the host is next reached: nothing, removal, or a snapshot of `remains` and then removal. */
  fate: "keep" | "remove" | "rescue";
  /** It came through object storage, so it shares no history with what is beside it. */
  fetched: Bit;
  remains: Json<Remains> | null;
}

/** Memory that is set aside for a machine whose own row does not say so yet. */
interface ClaimTable {
  machineId: string;
  host: string;
  memory: number;
  until: number;
}

export interface HostTables {
  hosts: HostTable;
  stays: StayTable;
  holdings: HoldingTable;
  claims: ClaimTable;
  imageNames: { name: string; digest: string; image: Json<HostFacts["images"][number]> };
  /** A machine that was stopped in order to move, and must be started again whether or not that happens. */
  moves: { machineId: string; resumeAs: "running" | "asleep" };
}
