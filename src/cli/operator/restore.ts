import { existsSync } from "node:fs";
import { readFile, rm, rmdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { BerthError } from "../../contract/errors.ts";
import { settleRestoredHome } from "../../core/backup/restored.ts";
import { chunksIn } from "../../host/backup/chunks.ts";
import { restoreFiles } from "../../host/backup/home-files.ts";
import type { Backup } from "../../host/backup/manifest.ts";
import type { Place } from "../../host/backup/place.ts";
import { emptyPoolDirectory, restoreVolumes } from "../../host/backup/restore-volumes.ts";
import { verifyBackup } from "../../host/backup/verify.ts";
import { installPackages, missingPackages } from "../../host/requirements/packages.ts";
import { flush } from "../../host/storage/btrfs.ts";
import { closePool, openPool } from "../../host/storage/pool.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { messageOf, unless } from "../../lib/system-errors.ts";
import { repeat } from "../../lib/waiting.ts";
import { type ConfigInput, readConfig, updateConfig } from "../../server/config.ts";
import { hasSecrets } from "../../server/database.ts";
import { refuseNewer } from "../../server/database-file.ts";
import { restoreMarker } from "../../server/home-check.ts";
import { requireEmptyPostgres } from "../../server/move-database.ts";
import { fingerprintOf } from "../../server/take-backup.ts";
import { openStore } from "../../store/store.ts";
import { note, requireConsent, step, warning } from "../text/steps.ts";
import { describeBackup, warnOfDropped } from "./backup.ts";
import { openPlace, parsePlace } from "./backup-place.ts";
import { claimHome, entriesOf, lockHome, MARKER } from "./home-directory.ts";
import { commandName } from "./installation.ts";
import { moveHome } from "./move-database.ts";
import { choosePool, type PoolOptions } from "./pool-choice.ts";
import { requireRoot } from "./privilege.ts";

export interface RestoreFlags extends PoolOptions {
  vaultKey?: string;
  yes?: boolean;
}

async function requireEmpty(home: Home): Promise<void> {
  if (existsSync(restoreMarker(home)) || (await entriesOf(home.root)).every((name) => name === MARKER)) return;
  const key = existsSync(home.vaultKey) ? `. That deletes ${home.vaultKey}: copy it out before, for --vault-key` : "";
  throw new BerthError("conflict", `${home.root} is not empty, and a restore never replaces anything`, {
    hint: `set BERTH_HOME to a new directory, or delete this home first with \`sudo berth uninstall\`${key}`,
  });
}

async function readVaultKey(file: string | undefined, backup: Backup): Promise<Buffer | undefined> {
  if (file === undefined) return undefined;
  const key = await unless(["ENOENT", "EISDIR"], readFile(file));
  // A password manager keeps the line, and not always its end.
  const spellings = key ? [key, ...["\n", "", "\r\n"].map((end) => Buffer.from(key.toString().trim() + end))] : [];
  // A home that was backed up while it lacked its key left nothing to compare with.
  const fits = (spelling: Buffer): boolean =>
    backup.vaultKey
      ? fingerprintOf(spelling) === backup.vaultKey.fingerprint
      : /^berth-vault-key-\S+ \S+\n$/.test(spelling.toString());
  const found = spellings.find(fits);
  if (found) return found;
  throw new BerthError("invalid_argument", `${file} is ${key ? "not the key of this back-up's vault" : "not a file"}`, {
    hint: "give the copy of vault.key from the home that was backed up, or leave --vault-key out",
    field: "--vault-key",
  });
}

/** Takes back an unfinished restore. Its marker names the pool's directory, if it has one, and goes last. */
async function undo(home: Home): Promise<void> {
  const poolDirectory = await unless("ENOENT", readFile(restoreMarker(home), "utf8"));
  if (poolDirectory === undefined) return;
  if (poolDirectory) await emptyPoolDirectory(poolDirectory);
  await closePool(home);
  for (const path of (await entriesOf(home.root)).map((name) => join(home.root, name))) {
    if (path !== restoreMarker(home) && path !== join(home.root, MARKER)) await rm(path, { recursive: true });
  }
  await rm(restoreMarker(home));
}

/** The old home's pool directory may be in use, or on another host, so it is never taken over unasked. */
async function placePool(home: Home, pool: ConfigInput["pool"]) {
  const document = parseDocument((await unless("ENOENT", readFile(home.config, "utf8"))) ?? "");
  if (document.hasIn(["pool", "directory"])) {
    if (!pool?.directory) note("The pool was in a btrfs directory, and is now in a file. --pool-dir chooses otherwise");
    document.deleteIn(["pool", "directory"]);
    await writeAtomically(home.config, document.toString());
  }
  return (await (pool ? updateConfig(home, { pool }) : readConfig(home))).pool;
}

/** Their kernel and QEMU are the host's, and in no back-up. */
async function hasMicrovms(home: Home): Promise<boolean> {
  await using store = await openStore(home.database);
  const machines = store.db.selectFrom("machines").select("id").where("isolation", "=", "microvm");
  return (await machines.where("desired", "!=", "deleted").limit(1).executeTakeFirst()) !== undefined;
}

async function fill(home: Home, place: Place, backup: Backup, chosen: ConfigInput["pool"]): Promise<void> {
  const chunks = chunksIn(place);
  const files = backup.entries.filter((entry) => entry.type !== "volume");
  await restoreFiles(home, files, chunks);
  const pool = await openPool({ home, settings: await placePool(home, chosen) });
  using _growing = repeat(
    1000,
    () => pool.grow(),
    (error) => warning(`cannot grow the pool: ${messageOf(error)}`),
  );
  const volumes = backup.entries.filter((entry) => entry.type === "volume");
  await restoreVolumes({ pool, volumes, chunks, onVolume: ({ path }) => note(path) });
  await writeAtomically(join(pool.root, "images/index.json"), backup.images);
  await using store = await openStore(home.database);
  await settleRestoredHome(store.db, Date.parse(backup.takenAt));
  await flush(pool.root);
}

export async function restore(given: string, flags: RestoreFlags): Promise<void> {
  requireRoot("restore");
  const [home, where] = [homeAt(), parsePlace(given)];
  await requireEmpty(home);
  await using reading = await openPlace(home, where, "read");
  const { place } = reading;
  step(`Checking ${place.name}`);
  const backup = await verifyBackup(place);
  refuseNewer(`the back-up in ${place.name}`, backup.migrations);
  const vaultKey = await readVaultKey(flags.vaultKey, backup);
  const databaseUrl = process.env.BERTH_DATABASE_URL;
  if (databaseUrl) await requireEmptyPostgres(databaseUrl);
  const missing = missingPackages();
  if (missing.length > 0) {
    if (!flags.yes) await requireConsent(`install ${missing.join(", ")} with apt`);
    await installPackages(missing);
  }

  const existed = existsSync(home.root);
  await claimHome(home);
  await using _lock = await lockHome(home);
  // Again, as another command may have run while this one waited.
  await requireEmpty(home);
  try {
    await undo(home);
    const pool = await choosePool(home, await readConfig(home), flags);
    await writeFile(restoreMarker(home), pool?.directory ?? "", { mode: 0o600, flush: true });
    step(`Restoring to ${home.root}`);
    await fill(home, place, backup, pool);
    if (vaultKey) await writeFile(home.vaultKey, vaultKey, { mode: 0o600 });
    await flush(home.root);
    await rm(restoreMarker(home));
  } catch (cause) {
    await undo(home);
    await rm(join(home.root, MARKER));
    if (!existed) await rmdir(home.root);
    if (cause instanceof BerthError) throw cause;
    const full = /no space left|disk is full/i.test(messageOf(cause));
    throw new BerthError(full ? "disk_full" : "internal", `the restore failed, and was undone: ${messageOf(cause)}`, {
      hint: full ? "free space on the host, or raise --pool-size" : "`sudo berth doctor` checks this host",
      cause,
    });
  }

  process.stdout.write(`Restored (${describeBackup(backup).text}). Each machine is archived until it is used.\n`);
  warnOfDropped(backup);
  if (databaseUrl) await moveHome(home, databaseUrl);
  if (await hasMicrovms(home)) note(`Its microVMs need their tier: sudo ${await commandName()} setup --with microvm`);
  note(`Start the server with: sudo ${await commandName()} quickstart`);
  if (!existsSync(home.vaultKey) && (backup.vaultKey || (await hasSecrets(home)))) {
    warning("the vault's key is not in this back-up, so no secret can be used: requests that need one are refused");
    note("Nor can a held write be approved, and a replayed response has no body");
    note(`Before starting the server, copy your vault.key to ${home.vaultKey}`);
    note("If it is lost, delete the secrets and set them again");
  }
}
