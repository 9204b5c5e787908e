// Which host a machine goes to.
import type { Isolation } from "../../contract/api/machines.ts";
import { formatSize } from "../../contract/units.ts";
import type { HostCapacity } from "../../host/interface/host.ts";
import { DISK_TO_CREATE, memoryShortage } from "../machines/room.ts";

export interface Candidate {
  name: string;
  /** Why it takes no machines at all, if it does not. */
  closed: string | undefined;
  capacity: HostCapacity;
  /** The memory of its started machines, and of those on their way to it. */
  promised: number;
  /** It has the disk or the snapshot that the machine starts from. */
  hasData: boolean;
  hasImage: boolean;
}

export interface Wish {
  isolation: Isolation;
  cpus: number;
  /** Its limit, which the host must be able to give. */
  memory: number;
  /** It is to run, so its memory counts. */
  starts: boolean;
  /** Its disk exists. The host that has it needs no room for it: it must start, so that its files can be deleted. */
  hasDisk: boolean;
  /** Why data and images cannot be fetched to a host that lacks them, if they cannot. */
  stranded: string | undefined;
  overcommit: number;
}

/** Why this host cannot take the machine, if it cannot. */
export function objection(host: Candidate, wish: Wish): string | undefined {
  const { capacity, promised } = host;
  if (host.closed) return host.closed;
  if (!capacity.tiers.includes(wish.isolation)) return `it lacks the ${wish.isolation} tier`;
  if (wish.cpus > capacity.cpus || wish.memory > capacity.memory) return "it is smaller than the machine";
  if (!(host.hasData && host.hasImage) && wish.stranded) return wish.stranded;
  if (capacity.diskRoom < DISK_TO_CREATE && !(wish.hasDisk && host.hasData))
    return `its storage pool has room for only ${formatSize(capacity.diskRoom)}`;
  if (!wish.starts) return undefined;
  return memoryShortage({ wanted: wish.memory, promised, overcommit: wish.overcommit, capacity });
}

/** A missing image counts as the host's whole memory, so one is fetched only once the hosts that have it are that much fuller. */
const burden = (host: Candidate): number => host.promised / host.capacity.memory + (host.hasImage ? 0 : 1);

/** Of the hosts that can take it: one that has its data, and among equals the least burdened. */
export function chooseHost(hosts: Candidate[], wish: Wish): Candidate | undefined {
  return hosts
    .filter((host) => objection(host, wish) === undefined)
    .sort((a, b) => Number(b.hasData) - Number(a.hasData) || burden(a) - burden(b) || (a.name < b.name ? -1 : 1))[0];
}
