// One run of a back-up. It asks nothing of the server, so it is the same with the server up or down.
import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { Kysely } from "kysely";
import { BerthError, hasCode } from "../contract/errors.ts";
import { VERSION } from "../contract/version.ts";
import { identifyHome, type Stored, takeInventory } from "../core/backup/inventory.ts";
import { countDropped } from "../core/objects/report.ts";
import { chunksIn } from "../host/backup/chunks.ts";
import { describeFile, leftOut, readInChunks, walkHome } from "../host/backup/home-files.ts";
import type { Backup, Entry, VolumeEntry } from "../host/backup/manifest.ts";
import { chunksOf, readCatalog, readManifest, writeBackup } from "../host/backup/manifest.ts";
import { openPins, type Pins } from "../host/backup/pins.ts";
import type { Place } from "../host/backup/place.ts";
import { type StoredStream, send } from "../host/backup/send-stream.ts";
import { openImages } from "../host/images/store.ts";
import type { Pool } from "../host/storage/pool.ts";
import type { Home } from "../lib/home.ts";
import { isErrno, messageOf, unless } from "../lib/system-errors.ts";
import { sqliteDialect } from "../store/sqlite.ts";
import type { Tables } from "../store/tables.ts";
import { copyHomeDatabase } from "./database.ts";
import { appliedMigrations, removeDatabase } from "./database-file.ts";

export const fingerprintOf = (key: Buffer): string => hash("sha256", Buffer.concat([Buffer.from("vault key"), key]));

export interface BackupOptions {
  home: Home;
  pool: Pool;
  /** The caller has claimed it. */
  place: Place;
  /** A private directory, for a copy of the database. */
  scratch: string;
  withVaultKey: boolean;
  /** Believe nothing that is there already. */
  repair: boolean;
  onProgress(what: string): void;
}

type Planned = Omit<VolumeEntry, keyof StoredStream> & { label: string; recalled: Entry | undefined };
/** The last run's entry, if nothing has changed since and its chunks are all there. */
type Recall = (entry: Pick<Entry, "type" | "path" | "stamp">) => Promise<Entry | undefined>;

const pathOf = ({ kind, id }: Stored): string => `${kind}/${id}`;

/** Pins all that has to be read. Disks are pinned after the database was copied, so they hold all that it says was done. */
async function pinVolumes(pins: Pins, recall: Recall, digests: string[], inventory: Stored[]): Promise<Planned[]> {
  const pinned = new Set<string>();
  const stamps = new Map<Stored | undefined, string>();
  for (const item of inventory) {
    const path = pathOf(item);
    const changes = item.kind !== "snapshots";
    if (changes) pinned.add(path);
    const writers = item.writers ?? [item.machineId];
    stamps.set(item, changes ? await pins.pinDisk(path, ...writers) : `${item.id}:${item.createdAt}`);
  }
  const wanted: Omit<Planned, "recalled" | "type">[] = [
    ...digests.map((digest) => ({ path: `images/${digest}`, stamp: digest, label: `image ${digest.slice(0, 12)}` })),
    ...inventory.map((item) => ({
      path: pathOf(item),
      parent: item.parent && pathOf(item.parent),
      stamp: `${stamps.get(item)} on ${stamps.get(item.parent) ?? "nothing"}`,
      machineId: item.machineId,
      label: item.label,
    })),
  ];
  const planned: Planned[] = [];
  for (const volume of wanted) {
    const recalled = await recall({ ...volume, type: "volume" });
    for (const path of recalled ? [] : [volume.path, volume.parent]) {
      if (path !== undefined && !pinned.has(path)) await pins.pin(path).then(() => pinned.add(path));
    }
    planned.push({ ...volume, type: "volume", recalled });
  }
  return planned;
}

async function readCopy(path: string): Promise<{ homeId: string; inventory: Stored[]; dropped: number }> {
  await using db = new Kysely<Tables>({ dialect: sqliteDialect(path) });
  return { homeId: await identifyHome(db), inventory: await takeInventory(db), dropped: await countDropped(db) };
}

export async function takeBackup(options: BackupOptions): Promise<{ backup: Backup; written: number }> {
  const { home, pool, place, repair } = options;
  const chunks = chunksIn(place);
  const last = await readManifest(place).catch((error: unknown) => {
    if (!(repair && hasCode(error, "invalid_archive"))) throw error;
  });
  const known = last && !repair ? await readCatalog(chunks, last.catalog) : [];
  const trusted = new Set(known.flatMap((entry) => entry.chunks));
  const earlier = new Map(known.map((entry) => [`${entry.type} ${entry.path} ${entry.stamp}`, entry]));
  const recall: Recall = async ({ type, path, stamp }) => {
    const entry = earlier.get(`${type} ${path} ${stamp}`);
    for (const id of entry?.chunks ?? []) if (!(await chunks.exists(id))) return undefined;
    return entry;
  };

  await using held = new AsyncDisposableStack();
  const pins = held.use(await openPins(home, pool));
  const copy = held.adopt(join(options.scratch, "database.tmp"), removeDatabase);

  async function capture() {
    await using _kept = await pool.holdRemovals();
    const takenAt = new Date().toISOString();
    await copyHomeDatabase(home, copy);
    const { homeId, inventory, dropped } = await readCopy(copy);
    if (last && last.homeId !== homeId) {
      throw new BerthError("conflict", `${place.name} holds the back-up of another home, taken at ${last.takenAt}`, {
        hint: "name another directory; to get that home back, use `sudo berth restore DIR` on an empty BERTH_HOME",
      });
    }
    const images = await readFile(join(pool.root, "images/index.json"), "utf8");
    const digests = (await openImages(pool.root).list()).map((image) => image.digest);
    const unchanged = images === (await readFile(join(pool.root, "images/index.json"), "utf8"));
    const all = [...new Set([...digests, ...inventory.flatMap((item) => item.imageDigest ?? [])])];
    if (!unchanged) throw new BerthError("conflict", "an image was added or removed just now", { hint: "try again" });
    return { summary: { takenAt, homeId, images, dropped }, volumes: await pinVolumes(pins, recall, all, inventory) };
  }
  const { summary, volumes } = await capture();

  // The home's files come first, while its logs are still close to what the database says of them.
  options.onProgress("the database, keys and logs");
  const entries: Entry[] = [];
  const except = new Set([
    ...(await leftOut(home, pool.root)),
    pool.root,
    ...(options.withVaultKey ? [] : [home.vaultKey]),
  ]);
  const database = await describeFile(copy, relative(home.root, home.database));
  if (database) entries.push({ ...database, chunks: await chunks.store(readInChunks(copy), trusted) });
  for await (const entry of walkHome(home, except)) {
    const read = () => unless("ENOENT", chunks.store(readInChunks(join(home.root, entry.path)), trusted));
    const ids = entry.type === "file" ? ((await recall(entry))?.chunks ?? (await read())) : [];
    if (ids) entries.push({ ...entry, chunks: ids });
  }

  for (const { label, recalled, ...volume } of volumes) {
    if (!recalled) options.onProgress(label);
    const source = { path: pins.pathOf(volume.path), parent: volume.parent && pins.pathOf(volume.parent) };
    try {
      entries.push(recalled ?? { ...volume, ...(await send(source, (content) => chunks.store(content, trusted))) });
    } catch (cause) {
      if (isErrno(cause, "ENOSPC", "EDQUOT")) throw cause;
      const hint = "the previous back-up is whole; `sudo berth doctor` checks the pool";
      throw new BerthError("internal", `cannot back up ${label}: ${messageOf(cause)}`, { hint, cause });
    }
  }

  const key = await unless("ENOENT", readFile(home.vaultKey));
  const vaultKey = key && { fingerprint: fingerprintOf(key), included: options.withVaultKey };
  const about = { berth: VERSION, migrations: appliedMigrations(copy), vaultKey };
  const backup = await writeBackup(place, chunks, { ...summary, ...about, entries });
  await place.keepChunks(chunksOf(backup));
  return { backup, written: chunks.written() };
}
