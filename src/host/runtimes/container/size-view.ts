// The kernel shows every container the host's memory and cores. These files are mounted over its own, so that `free`,
// language runtimes and build tools size themselves to the machine.
import { constants, open } from "node:fs/promises";
import { join } from "node:path";
import type { MemoryUse } from "../../linux/cgroups.ts";
import type { Bind } from "./spec.ts";

export function sizeViewBinds(directory: string): Bind[] {
  return [
    { source: join(directory, "meminfo"), destination: "/proc/meminfo", readOnly: true, dataOnly: true },
    {
      source: join(directory, "online"),
      destination: "/sys/devices/system/cpu/online",
      readOnly: true,
      dataOnly: true,
    },
  ];
}

function meminfo(limit: number, use: MemoryUse): string {
  const free = Math.max(0, limit - use.total);
  const fields = {
    MemTotal: limit,
    MemFree: free,
    MemAvailable: Math.min(limit, free + use.cache),
    Buffers: 0,
    Cached: use.cache + use.shared,
    SwapCached: 0,
    Active: Math.max(0, use.total - use.cache),
    Inactive: use.cache,
    SwapTotal: 0,
    SwapFree: 0,
    Dirty: use.dirty,
    AnonPages: Math.max(0, use.total - use.cache - use.shared),
    Shmem: use.shared,
    Slab: 0,
    SReclaimable: 0,
    CommitLimit: limit,
    Committed_AS: Math.max(0, use.total - use.cache),
    Hugepagesize: 2 << 20,
  };
  // Always the same length, so that a reader never meets a half-shortened file.
  const line = ([name, bytes]: [string, number]): string =>
    `${`${name}:`.padEnd(14)}${String(Math.floor(bytes / 1024)).padStart(11)} kB\n`;
  return Object.entries(fields).map(line).join("");
}

/** In place: a bind mount stays on the old file if a new one is renamed over it. */
async function overwrite(path: string, text: string): Promise<void> {
  await using file = await open(path, constants.O_WRONLY | constants.O_CREAT);
  await file.chmod(0o444);
  await file.write(text, 0);
  await file.truncate(text.length);
}

export function showMemory(directory: string, limit: number, use: MemoryUse): Promise<void> {
  return overwrite(join(directory, "meminfo"), meminfo(limit, use));
}

export function showCores(directory: string, cores: readonly number[]): Promise<void> {
  return overwrite(join(directory, "online"), `${cores.join(",")}\n`);
}
