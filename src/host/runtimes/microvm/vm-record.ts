// What a VM is made of. It is kept beside the boot for the next server, and with saved state for the next QEMU.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Accelerator } from "../../../contract/api/machines.ts";
import { writeAtomically } from "../../../lib/atomic-file.ts";

export const Hardware = z.object({
  accelerator: Accelerator,
  board: z.string().regex(/^pc-q35-[\w.-]+$/),
  processors: z.int().min(1),
  /** Bytes. */
  ram: z.int().min(1),
  /** The UUIDs of its read-only disks. */
  disks: z.array(z.string()),
});
export type Hardware = z.output<typeof Hardware>;

const VmRecord = z.object({
  version: z.literal(1),
  hardware: Hardware,
  /** The file of its own disk. */
  disk: z.string(),
  pids: z.int(),
  diskLimit: z.int(),
  /** The saved memory that it was started from, and the file of it that QEMU was handed. */
  memoryBase: z.object({ id: z.string(), inode: z.string() }).optional(),
  waitForBoot: z.boolean(),
});
export type VmRecord = z.output<typeof VmRecord>;

export function vmPaths(directory: string): Record<"record" | "agent" | "steward" | "monitor" | "initramfs", string> {
  return {
    record: join(directory, "vm.json"),
    agent: join(directory, "agent.sock"),
    steward: join(directory, "steward.sock"),
    monitor: join(directory, "monitor.sock"),
    initramfs: join(directory, "initramfs"),
  };
}

export function writeVmRecord(directory: string, record: VmRecord): Promise<void> {
  return writeAtomically(vmPaths(directory).record, JSON.stringify(record));
}

/** It is in memory, under /run, so this does not block. */
export function readVmRecord(directory: string): VmRecord | undefined {
  const path = vmPaths(directory).record;
  return existsSync(path) ? VmRecord.parse(JSON.parse(readFileSync(path, "utf8"))) : undefined;
}
