// Whether a host has room. Memory limits are ceilings that few machines reach, so they are overcommitted.
import { formatSize, MiB } from "../../contract/units.ts";
import type { HostCapacity } from "../../host/interface/host.ts";

export const MEMORY_TO_START = 256 * MiB;
export const DISK_TO_CREATE = 128 * MiB;

/** Why a machine of `wanted` bytes of memory cannot start, if it cannot. */
export function memoryShortage(options: {
  wanted: number;
  promised: number;
  overcommit: number;
  capacity: HostCapacity;
}): string | undefined {
  const { wanted, promised, overcommit, capacity } = options;
  if (promised + wanted > overcommit * capacity.memory) {
    const ceiling = `${overcommit} times its ${formatSize(capacity.memory)}`;
    return `machines are already promised ${formatSize(promised)} of memory, and ${formatSize(wanted)} more would pass ${ceiling}`;
  }
  if (capacity.memoryAvailable < MEMORY_TO_START)
    return `only ${formatSize(capacity.memoryAvailable)} of its memory is available`;
  return undefined;
}
