// Fills the run's own pool from inside a machine, as a user's program would.
import assert from "node:assert/strict";
import { statfs } from "node:fs/promises";
import type { Machine } from "@berth/sdk";
import { MiB } from "../../src/contract/units.ts";
import { eventually } from "../../src/lib/waiting.ts";
import { PATIENCE_MS, type Rig } from "./rig.ts";

export const HOG = "hog";

/** Allocated and not written, so it takes no time and none of the host's disk. */
const FILL = `mkdir -p /hoard && cd /hoard
for size in 256M 16M 1M 64K; do while file=$(mktemp -p .) && fallocate -l $size $file; do :; done; done; true`;
const EMPTY = "rm -rf /hoard && sync -f /";

export async function openHog({ server, poolSize }: Rig) {
  const hog: Machine = await server.berth.machines.create({ name: HOG, memory: "256M", disk: 2 * poolSize });
  const free = (): Promise<number> => statfs(server.home.pool).then(({ bavail, bsize }) => bavail * bsize);
  // A kill of the server can interrupt a command, and others free space meanwhile.
  const until = (script: string, isDone: (free: number) => boolean): Promise<boolean> =>
    eventually(async () => (await hog.exec(script)).exitCode === 0 && isDone(await free()), PATIENCE_MS / 2);
  return {
    id: hog.id,
    fill: async () => assert(await until(FILL, (bytes) => bytes < 8 * MiB), "the pool did not fill"),
    empty: async () => assert(await until(EMPTY, (bytes) => bytes > 512 * MiB), "the pool did not get its room back"),
  };
}
