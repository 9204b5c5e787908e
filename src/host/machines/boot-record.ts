// What the host knows of a boot, kept beside it under /run so that the next server can adopt it.
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { Isolation } from "../../contract/api/machines.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";

const BootRecord = z.object({
  version: z.literal(1),
  machineId: z.string(),
  generation: z.int(),
  isolation: Isolation.default("container"),
  idBase: z.int(),
  cores: z.array(z.int()),
  waitForBoot: z.boolean(),
  /** The name of the directory of the guest's tools, and the runtime's version. */
  tools: z.string().default(""),
  runtime: z.string().default(""),
  paused: z.boolean().default(false),
  /** From when it is started from saved state, until its agent knows that. */
  resuming: z.object({ diskId: z.string(), commandIds: z.record(z.string(), z.string()) }).optional(),
  /** Seconds of CPU that it used while it was kept ready, which nobody pays for. */
  unclaimedCpu: z.number().optional(),
  fellBack: z.string().optional(),
});
export type BootRecord = z.output<typeof BootRecord>;

export function bootsDirectory(home: Home): string {
  return join(home.run, "machines");
}

export function bootPaths(home: Home, machineId: string): Record<"directory" | "record" | "stage" | "cgroup", string> {
  const directory = join(bootsDirectory(home), machineId);
  return {
    directory,
    record: join(directory, "boot.json"),
    stage: join(directory, "stage"),
    cgroup: `${homeCgroup(home)}/${machineId}`,
  };
}

export function homeCgroup(home: Home): string {
  return `berth-${home.tag}`;
}

/** A boot without one never finished starting, and is of no value. */
export async function writeBootRecord(home: Home, record: BootRecord): Promise<void> {
  const path = bootPaths(home, record.machineId).record;
  await writeFile(`${path}.new`, JSON.stringify(record), { mode: 0o600 });
  await rename(`${path}.new`, path);
}

export async function readBootRecord(home: Home, machineId: string): Promise<BootRecord | undefined> {
  const text = await unless("ENOENT", readFile(bootPaths(home, machineId).record, "utf8"));
  return text === undefined ? undefined : BootRecord.parse(JSON.parse(text));
}
