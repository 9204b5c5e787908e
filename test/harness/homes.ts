// Homes for tests and the benchmark. Each is ready in milliseconds: its pool is a directory in one cached btrfs
// file system, and its image a snapshot of the one that scripts/prepare-image built there.
import { existsSync } from "node:fs";
import { mkdir, readdir, rm, stat, symlink, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { GiB } from "../../src/contract/units.ts";
import { BASE_IMAGE, openImages } from "../../src/host/images/store.ts";
import { SHARED_FILES } from "../../src/host/runtimes/microvm/shared-files.ts";
import { deleteSubvolume, SUBVOLUME_INODE, snapshotSubvolume } from "../../src/host/storage/btrfs.ts";
import { deviceAt, growLoopFile } from "../../src/host/storage/loop-file.ts";
import { openPool } from "../../src/host/storage/pool.ts";
import { teardown } from "../../src/host/teardown.ts";
import { type Home, homeAt } from "../../src/lib/home.ts";
import { run } from "../../src/lib/programs.ts";
import { type ConfigInput, updateConfig } from "../../src/server/config.ts";
import { scratchDirectory, TEST_CACHE } from "./scratch.ts";

const CACHE = homeAt(TEST_CACHE);
/** The file is sparse. No server watches this pool, so it cannot grow in steps. */
const CACHE_SIZE = 40 * GiB;

export async function openCache(): Promise<string> {
  if (!existsSync(CACHE.poolFile)) throw new Error(`there is no image in ${CACHE.root}: run scripts/prepare-image`);
  const pool = await openPool({ home: CACHE, settings: { reserve: 0 } });
  if ((await pool.space()).size < CACHE_SIZE) {
    const device = (await deviceAt(pool.root)) ?? "";
    await growLoopFile({ file: CACHE.poolFile, device, target: pool.root, size: CACHE_SIZE });
  }
  return pool.root;
}

async function removePoolDirectory(directory: string): Promise<void> {
  for (const area of await readdir(directory, { withFileTypes: true })) {
    for (const name of area.isDirectory() ? await readdir(join(directory, area.name)) : []) {
      const path = join(directory, area.name, name);
      if ((await stat(path)).ino === SUBVOLUME_INODE) await deleteSubvolume(path);
    }
  }
  await rm(directory, { recursive: true });
}

export interface ScratchHome extends Home, AsyncDisposable {
  /** The root of its pool. */
  pool: string;
}

export interface HomeOptions {
  config?: ConfigInput;
  /** Gives it a pool file of its own, as users have, of at most this size. That takes a while, as the image is copied. */
  poolSize?: string;
  /** Images besides the base image. `scripts/test` has `scripts/prepare-image` build them. */
  images?: string[];
  /** Gives it the other tiers, which `scripts/prepare-image` installs likewise. */
  runtimes?: boolean;
}

export async function makeHome({ config, poolSize, images = [], runtimes }: HomeOptions = {}): Promise<ScratchHome> {
  const cache = await openCache();
  const from = openImages(cache);
  const wanted = await Promise.all(
    [...images, BASE_IMAGE].map(async (name) => {
      const image = await from.find(name);
      if (!image) throw new Error(`there is no image ${name} in ${CACHE.root}: run scripts/prepare-image ${name}`);
      return image;
    }),
  );
  const home = homeAt(await scratchDirectory("test"));
  const directory = poolSize ? undefined : join(cache, "homes", basename(home.root));
  // Most tests count disks and boots, so none is kept ready unless they ask.
  const own = { readyMachines: 0, ...config, pool: { directory, maxSize: poolSize, reserve: 0 } };
  const settings = (await updateConfig(home, own)).pool;
  const { root: pool } = await openPool({ home, settings });

  if (runtimes) await symlink(join(CACHE.root, "runtimes"), join(home.root, "runtimes"));
  // The base image as a VM's disk, which would take seconds to make.
  if (runtimes && existsSync(join(cache, SHARED_FILES)))
    await run("cp", ["--archive", "--reflink=auto", join(cache, SHARED_FILES), pool]);

  const to = openImages(pool);
  await mkdir(join(pool, "images"), { recursive: true });
  for (const { digest } of wanted) {
    if (directory) await snapshotSubvolume(from.rootOf(digest), to.rootOf(digest), { readOnly: true });
    else
      await run("sh", [
        "-c",
        'btrfs -q send "$1" | btrfs -q receive "$2"',
        "sh",
        from.rootOf(digest),
        join(pool, "images"),
      ]);
  }
  await writeFile(join(pool, "images/index.json"), JSON.stringify({ version: 1, images: wanted }));

  return { ...home, pool, [Symbol.asyncDispose]: () => removeHome(home) };
}

/** Also one that a crash left behind, once the cache is open. */
export async function removeHome(home: Home): Promise<void> {
  await teardown(home);
  const directory = join(CACHE.poolMount, "homes", basename(home.root));
  if (existsSync(directory)) await removePoolDirectory(directory);
  await rm(home.root, { recursive: true });
}
