import { existsSync } from "node:fs";
import { lstat, readdir, realpath, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { listMounts } from "../../host/linux/mounts.ts";
import { deleteSubvolume, SUBVOLUME_INODE } from "../../host/storage/btrfs.ts";
import { VOLUME_AREAS } from "../../host/volumes/limited.ts";
import { homeAt } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { readConfig } from "../../server/config.ts";
import { note, requireConsent, step, warning } from "../text/steps.ts";
import { down } from "./down.ts";
import { classifyHome, entriesOf, lockHome, MARKER, notAHome } from "./home-directory.ts";
import { COMMAND_LINK, inClone, unlinkCommand } from "./installation.ts";
import { requireRoot } from "./privilege.ts";
import { removeUnits } from "./systemd.ts";
import { refuseUnsentWrites } from "./unsent-writes.ts";

/** All that Berth puts at the top of a pool. `format` goes last, so that an interrupted uninstall can be repeated. */
const POOL_ENTRIES = [
  ...Object.values(VOLUME_AREAS),
  "disks",
  "snapshots",
  "scratch",
  "vm-files",
  "unclaimed",
  "retired-quotas",
  "images",
  "format",
];

export interface UninstallOptions {
  yes?: boolean;
  discardUnsent?: boolean;
}

export async function uninstall(options: UninstallOptions): Promise<void> {
  requireRoot("uninstall");
  const home = homeAt();
  const kind = await classifyHome(home);
  if (kind === "foreign") throw notAHome(home);
  if (kind === "unused") return step(`Nothing to uninstall: ${home.root} has not been set up`);

  const { directory } = (await readConfig(home)).pool;
  const pool = directory && existsSync(join(directory, "format")) ? await realpath(directory) : undefined;
  if (directory && !pool) warning(`there is no pool in ${directory}; if its disk is not mounted, what is on it stays`);
  const root = await realpath(home.root);
  const doomed = pool ? [pool, root] : [root];
  if (!options.yes)
    await requireConsent(`delete every machine, snapshot, volume and key in ${doomed.join(" and ")}, for good`);

  await using _lock = await lockHome(home);
  await down(home);
  await requireNoMounts(doomed);
  if (!options.discardUnsent) await refuseUnsentWrites(home, pool);
  if (await removeUnits(home)) step("Removed the systemd units");
  if (await unlinkCommand(home)) step(`Removed ${COMMAND_LINK}`);
  if (pool) await deleteEntries(pool, POOL_ENTRIES, deleteFromPool);
  if (existsSync(home.databaseUrl)) note("The home's PostgreSQL database stays: remove it with dropdb");
  const entries = (await entriesOf(root)).filter((name) => name !== MARKER);
  await deleteEntries(root, [...entries, MARKER], deleteTree);
  note(`The host's packages, and the clone at ${inClone(".")}, are as they were`);
}

/** What is mounted there now is not Berth's, and deleting would reach into it. */
async function requireNoMounts(directories: string[]): Promise<void> {
  const mount = (await listMounts()).find(({ target }) => directories.some((path) => target.startsWith(`${path}/`)));
  if (!mount) return;
  throw new BerthError("in_use", `${mount.target} is still mounted, so nothing was deleted`, {
    hint: "unmount it, and run this again",
  });
}

async function deleteEntries(
  directory: string,
  names: string[],
  remove: (path: string) => Promise<void>,
): Promise<void> {
  for (const name of names) await remove(join(directory, name));
  // It may be a mount point, or hold the operator's own files.
  await unless(["EBUSY", "ENOTEMPTY"], rmdir(directory));
  step(existsSync(directory) ? `Deleted Berth's files in ${directory}` : `Deleted ${directory}`);
}

const deleteTree = (path: string) => rm(path, { recursive: true, force: true });

/** A read-only subvolume cannot be emptied, and any subvolume goes faster whole. */
async function deleteFromPool(path: string): Promise<void> {
  const stats = await unless("ENOENT", lstat(path));
  if (stats?.isDirectory()) {
    if (stats.ino === SUBVOLUME_INODE) return deleteSubvolume(path);
    for (const name of await readdir(path)) await deleteFromPool(join(path, name));
  }
  await deleteTree(path);
}
