// The lease, kept under /run: it outlasts the `berth host` process as the machines do, and ends with the clock it is on.
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { writeAtomically } from "../../lib/atomic-file.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";

const LeaseRecord = z.object({
  version: z.literal(1),
  epoch: z.int(),
  /** By `sinceBoot`. */
  until: z.number(),
  /** The boots that were frozen for want of a lease, and go on when one comes. */
  frozen: z.array(z.object({ machineId: z.string(), generation: z.int() })),
});
export type LeaseRecord = z.output<typeof LeaseRecord>;

const pathOf = (home: Home): string => join(home.run, "lease.json");

/** What cannot be read is no lease. */
export async function readLease(home: Home): Promise<LeaseRecord> {
  const text = await unless("ENOENT", readFile(pathOf(home), "utf8"));
  const found = text ? LeaseRecord.safeParse(JSON.parse(text)).data : undefined;
  return found ?? { version: 1, epoch: 0, until: 0, frozen: [] };
}

export async function writeLease(home: Home, record: LeaseRecord): Promise<void> {
  await mkdir(home.run, { recursive: true, mode: 0o711 });
  await writeAtomically(pathOf(home), JSON.stringify(record));
}
