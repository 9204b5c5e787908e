import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../lib/system-errors.ts";
import type { DiskRef, UnclaimedDisks } from "../interface/storage.ts";
import type { Pool } from "./pool.ts";

export function unclaimedDisks(pool: Pool): UnclaimedDisks {
  const directory = join(pool.root, "unclaimed");
  const markOf = ({ machineId, diskId }: DiskRef): string => join(directory, `${machineId}.${diskId}`);
  return {
    async list() {
      const names = (await unless("ENOENT", readdir(directory))) ?? [];
      return names.map((name) => name.split(".")).map(([machineId = "", diskId = ""]) => ({ machineId, diskId }));
    },
    async mark(disk) {
      await mkdir(directory, { recursive: true });
      await writeFile(markOf(disk), "");
    },
    unmark: (disk) => rm(markOf(disk), { force: true }),
  };
}
