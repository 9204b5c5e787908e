import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import type { Backup } from "../../host/backup/manifest.ts";
import { verifyBackup } from "../../host/backup/verify.ts";
import { openPool } from "../../host/storage/pool.ts";
import { homeAt } from "../../lib/home.ts";
import { isErrno } from "../../lib/system-errors.ts";
import { readConfig } from "../../server/config.ts";
import { hasSecrets, isOfFleet, migrationsOf } from "../../server/database.ts";
import { checkHome } from "../../server/home-check.ts";
import { takeBackup } from "../../server/take-backup.ts";
import { note, step, warning } from "../text/steps.ts";
import { openPlace, parsePlace } from "./backup-place.ts";
import { lockHome } from "./home-directory.ts";
import { requireRoot } from "./privilege.ts";

export interface BackupFlags {
  verify?: boolean;
  repair?: boolean;
  withVaultKey?: boolean;
  json?: boolean;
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
    `${flags.json ? JSON.stringify({ version: 1, ...facts, ...sizes, dropped: backup.dropped ?? 0, vaultKeyIncluded }) : `${headline} (${text})`}\n`,
  );
}

/** Said last, and at each run: by the time of a restore, the only key may be gone. */
function warnOfVaultKey({ vaultKey }: Backup, file: string): void {
  if (!vaultKey || vaultKey.included) return;
  warning("the vault's key is NOT in this back-up. Without that key, every secret is lost with this host");
  note(`Copy ${file} (one line) to a password manager, and restore with --vault-key FILE`);
  note("Or keep it in the back-up, by giving --with-vault-key at each run");
}

export function warnOfDropped({ dropped }: Backup): void {
  if (!dropped) return;
  warning(`disks and snapshots that had no local copy are NOT in this back-up, which only refers to them: ${dropped}`);
  note("They stay in object storage until the home that uploaded them has not needed them for objects.keepRemoved");
}

export async function backup(given: string, flags: BackupFlags): Promise<void> {
  requireRoot("backup");
  const [home, where] = [homeAt(), parsePlace(given)];
  if (flags.verify) {
    await using reading = await openPlace(home, where, "read");
    const found = await verifyBackup(reading.place);
    report(flags, found, `${reading.place.name} is whole: ${formatSize(found.bytes)} checked`, { bytes: found.bytes });
    warnOfDropped(found);
    return warnOfVaultKey(found, "the home's vault.key");
  }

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
  await using writing = await openPlace(home, where, "write");
  const { place, directory } = writing;
  await using _home = await lockHome(home);
  const pool = await openPool({ home, settings: config.pool });
  step(`Backing up ${home.root} to ${place.name}`);
  const { repair = false, withVaultKey = false } = flags;
  const result = await takeBackup({
    home,
    pool,
    place,
    scratch: directory ?? pool.root,
    repair,
    withVaultKey,
    onProgress: note,
  }).catch((cause: unknown) => {
    if (!isErrno(cause, "ENOSPC", "EDQUOT")) throw cause;
    const hint = `the previous back-up is whole; make room in ${place.name} or in the pool, and run this again`;
    throw new BerthError("disk_full", "the back-up ran out of space", { hint, cause });
  });
  report(flags, result.backup, `Backed up: ${formatSize(result.written)} written`, { written: result.written });
  warnOfDropped(result.backup);
  warnOfVaultKey(result.backup, home.vaultKey);
  if (!result.backup.vaultKey && (await hasSecrets(home)))
    warning(`${home.vaultKey} is missing, so the secrets in this back-up cannot be used without your own copy of it`);
}
