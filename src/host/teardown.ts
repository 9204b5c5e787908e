import { readdir, rm } from "node:fs/promises";
import type { Home } from "../lib/home.ts";
import { unless } from "../lib/system-errors.ts";
import { mapLimited } from "../lib/turns.ts";
import { connectGuest } from "./guest/connection.ts";
import { cgroupAt, findCgroupLayout } from "./linux/cgroups.ts";
import { bootPaths, bootsDirectory, homeCgroup, readBootRecord } from "./machines/boot-record.ts";
import { dismantle } from "./machines/launch.ts";
import { askToStop } from "./machines/shut-down.ts";
import { stopNetwork } from "./network/index.ts";
import { runtimeOf } from "./runtimes/index.ts";
import { flush } from "./storage/btrfs.ts";
import { closePool } from "./storage/pool.ts";
import { detachHelpers } from "./volumes/helpers.ts";

/** Stops all that a home has running, and unmounts its pool. Its server must be gone. It is safe to repeat. */
export async function teardown(home: Home): Promise<void> {
  const cgroups = await findCgroupLayout();
  await mapLimited((await unless("ENOENT", readdir(bootsDirectory(home)))) ?? [], 16, async (machineId) => {
    const paths = bootPaths(home, machineId);
    const cgroup = cgroupAt(cgroups, paths.cgroup);
    const record = await readBootRecord(home, machineId);
    if (record && (await cgroup.populated())) {
      await cgroup.thaw();
      const { isolation, idBase } = record;
      const instance = runtimeOf(isolation).instanceAt({ home, directory: paths.directory, cgroup, idBase });
      const agent = connectGuest({ connect: () => instance.connect() });
      await askToStop({
        connection: Promise.resolve(agent),
        cgroup,
        instance,
        reason: "Berth was shut down",
        drained: async () => {},
        halt: true,
      });
      agent.close();
    }
    await dismantle(home, cgroups, machineId);
  });
  await stopNetwork(home);
  await cgroupAt(cgroups, homeCgroup(home)).destroy();
  await detachHelpers(home);
  await rm(home.run, { recursive: true, force: true });
  // Unmounting flushes nothing while some other mount namespace still has a copy of the mount.
  await unless("ENOENT", flush(home.poolMount));
  await closePool(home);
}
