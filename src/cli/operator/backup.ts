import { existsSync } from "node:fs";
import { chmod, mkdir, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import type { Backup } from "../../host/backup/manifest.ts";
import { verifyBackup } from "../../host/backup/verify.ts";
import { tryLockFile } from "../../host/linux/file-lock.ts";
import { openPool } from "../../host/storage/pool.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { readConfig } from "../../server/config.ts";
import { hasSecrets, isOfFleet, migrationsOf } from "../../server/database.ts";
import { checkHome } from "../../server/home-check.ts";
import { takeBackup } from "../../server/take-backup.ts";
import { note, step, warning } from "../text/steps.ts";
import { entriesOf, lockHome } from "./home-directory.ts";
import { requireRoot } from "./privilege.ts";

export interface BackupFlags {
  verify?: boolean;
  repair?: boolean;
  withVaultKey?: boolean;
  json?: boolean;
}

/** Says that a directory is a back-up's, and is its lock. */
const MARKER = "berth-backup";

/** One run, check or restore at a time, since a run removes the chunks that it no longer needs. */
export async function lockBackup(directory: string): Promise<AsyncDisposable | undefined> {
  const lock = await tryLockFile(join(directory, MARKER));
  if (lock) return lock;
  throw new BerthError("in_use", `another berth command is working on ${directory}`, { hint: "wait for it to end" });
}

/** A back-up on read-only media cannot be locked, and needs no lock. */
export async function lockToRead(directory: string): Promise<AsyncDisposable | undefined> {
  return existsSync(join(directory, MARKER)) ? unless(["EROFS", "EACCES"], lockBackup(directory)) : undefined;
}

export function describeBackup({ entries, takenAt }: Backup) {
  const count = (area: string): number =>
    entries.filter((entry) => entry.type === "volume" && entry.path.startsWith(`${area}/`)).length;
  const facts = { takenAt, machines: count("disks"), snapshots: count("snapshots"), images: count("images") };
  const text = `machines: ${facts.machines}, snapshots: ${facts.snapshots}, images: ${facts.images}, as of ${takenAt}`;
  return { facts, text };
}

function report(flags: BackupFlags, backup: Backup, headline: string, sizes: object): void {
  const { facts, text } = describeBackup(backup);
  const vaultKeyIncluded = backup.vaultKey?.included ?? null;
  process.stdout.write(
    `${flags.json ? JSON.stringify({ version: 1, ...facts, ...sizes, vaultKeyIncluded }) : `${headline} (${text})`}\n`,
  );
}

/** Said last, and at each run: by the time of a restore, the only key may be gone. */
function warnOfVaultKey({ vaultKey }: Backup, file: string): void {
  if (!vaultKey || vaultKey.included) return;
  warning("the vault's key is NOT in this back-up. Without that key, every secret is lost with this host");
  note(`Copy ${file} (one line) to a password manager, and restore with --vault-key FILE`);
  note("Or keep it in the back-up, by giving --with-vault-key at each run");
}

export function backupDirectory(given: string): string {
  if (given === "") throw new BerthError("invalid_argument", "DIR is empty", { hint: "name a directory" });
  return resolve(given);
}

const resolveLinks = async (path: string): Promise<string> =>
  (await unless(["ENOENT", "ENOTDIR"], realpath(path))) ?? join(await resolveLinks(dirname(path)), basename(path));

async function claimDirectory(directory: string, forbidden: string[]): Promise<void> {
  for (const place of forbidden) {
    if (!`${await resolveLinks(directory)}/`.startsWith(`${await resolveLinks(place)}/`)) continue;
    throw new BerthError("invalid_argument", `${directory} is inside ${place}, which is what it would back up`, {
      hint: "name a directory elsewhere, best on another disk",
    });
  }
  const entries = await entriesOf(directory);
  if (entries.length > 0 && !entries.includes(MARKER)) {
    throw new BerthError("conflict", `${directory} holds other files, and is not a Berth back-up`, {
      hint: `name a new or empty directory, such as ${join(directory, "berth")}`,
    });
  }
  await mkdir(directory, { recursive: true, mode: 0o700 });
  await chmod(directory, 0o700);
}

export async function backup(given: string, flags: BackupFlags): Promise<void> {
  requireRoot("backup");
  const directory = backupDirectory(given);
  if (flags.verify) {
    await using _reading = await lockToRead(directory);
    const found = await verifyBackup(directory);
    report(flags, found, `${directory} is whole: ${formatSize(found.bytes)} checked`, { bytes: found.bytes });
    return warnOfVaultKey(found, "the home's vault.key");
  }

  const home = homeAt();
  await checkHome(home);
  if ((await migrationsOf(home)).length === 0) {
    throw new BerthError("not_found", `there is nothing to back up: no server has run in ${home.root}`, {
      hint: "set BERTH_HOME to the home, or run `sudo ./berth quickstart`",
    });
  }
  if (await isOfFleet(home)) {
    throw new BerthError("unsupported", `${home.root} is a fleet's, whose disks are on its hosts`, {
      hint: "back up its database with pg_dump, and keep vault.key; its disks go to object storage",
    });
  }
  const config = await readConfig(home);
  await claimDirectory(directory, [home.root, config.pool.directory ?? home.poolMount]);
  await using _writing = await lockBackup(directory);
  await using _home = await lockHome(home);
  const pool = await openPool({ home, settings: config.pool });
  step(`Backing up ${home.root} to ${directory}`);
  if ((await stat(directory)).dev === (await stat(home.root)).dev)
    note("That is on the home's own disk: it is lost with that disk, and if it fills the disk, machines are paused");
  const { repair = false, withVaultKey = false } = flags;
  const result = await takeBackup({ home, pool, directory, repair, withVaultKey, onProgress: note }).catch(
    (cause: unknown) => {
      if (!isErrno(cause, "ENOSPC", "EDQUOT")) throw cause;
      const hint = `the previous back-up is whole; make room in ${directory} or in the pool, and run this again`;
      throw new BerthError("disk_full", "the back-up ran out of space", { hint, cause });
    },
  );
  report(flags, result.backup, `Backed up: ${formatSize(result.written)} written`, { written: result.written });
  warnOfVaultKey(result.backup, home.vaultKey);
  if (!result.backup.vaultKey && (await hasSecrets(home)))
    warning(`${home.vaultKey} is missing, so the secrets in this back-up cannot be used without your own copy of it`);
}
