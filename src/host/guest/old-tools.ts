import { readdir, readFile, rm } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { findCgroupLayout } from "../linux/cgroups.ts";
import { homeCgroup } from "../machines/boot-record.ts";
import { toolsOfSavedState } from "../machines/saved-state.ts";

/** Removes the versions of the guest's tools that no machine has mounted, or had when it was saved. Call it before any machine can start. */
export async function removeOldGuestTools(home: Home, poolRoot: string, current: string): Promise<void> {
  const unused = new Set((await readdir(home.guestTools)).filter((name) => name !== basename(current)));
  if (unused.size === 0) return;
  for (const name of await toolsOfSavedState(poolRoot)) unused.delete(name);
  const root = join((await findCgroupLayout()).unified, homeCgroup(home));
  const gone = ["ENOENT", "ESRCH", "EINVAL", "ENODEV", "EOPNOTSUPP"];
  const lists = (await unless("ENOENT", readdir(root, { recursive: true })))?.filter((path) =>
    path.endsWith("cgroup.procs"),
  );
  // A cgroup went away during the walk, so there is no telling. The next start looks again.
  if (!lists) return;
  for (const list of lists) {
    const pids = (await unless(gone, readFile(join(root, list), "utf8")))?.split("\n").filter(Boolean) ?? [];
    for (const pid of pids) {
      const mounts = await unless(gone, readFile(`/proc/${pid}/mountinfo`, "utf8"));
      for (const name of unused) if (mounts?.includes(`/${name} `)) unused.delete(name);
    }
  }
  for (const name of unused) await rm(join(home.guestTools, name), { recursive: true, force: true });
}
