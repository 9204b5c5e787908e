import { existsSync } from "node:fs";
import { statfs } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { formatSize, GiB, parseSize } from "../../contract/units.ts";
import type { Home } from "../../lib/home.ts";
import type { Config, ConfigInput } from "../../server/config.ts";
import { entriesOf } from "./home-directory.ts";

export interface PoolOptions {
  poolSize?: string;
  poolDir?: string;
}

/** The base image takes 1.2 GiB, and its build more for a while. */
const SMALLEST_POOL = 3 * GiB;
const BTRFS_MAGIC = 0x9123683e;

const refuse = (field: string, message: string, hint: string) =>
  new BerthError("invalid_argument", `${field} ${message}`, { hint, field });

/** Checks --pool-size and --pool-dir against what exists, and returns the settings to store. It changes nothing. */
export async function choosePool(home: Home, config: Config, options: PoolOptions): Promise<ConfigInput["pool"]> {
  const { poolSize, poolDir } = options;
  if (poolDir === "") throw refuse("--pool-dir", "is empty", "name a directory on btrfs");
  const directory = poolDir === undefined ? config.pool.directory : resolve(poolDir);

  if (poolSize !== undefined) {
    if ((parseSize(poolSize) ?? 0) < SMALLEST_POOL) {
      const message = `must be a size of at least ${formatSize(SMALLEST_POOL)}, not ${JSON.stringify(poolSize)}`;
      throw refuse("--pool-size", message, "for example: --pool-size 200G");
    }
    if (directory) throw refuse("--pool-size", "does not apply to a pool in a directory", "leave it out");
    return parseSize(poolSize) === config.pool.maxSize ? undefined : { maxSize: poolSize };
  }
  if (!directory) return undefined;

  const isPool = (path: string) => existsSync(join(path, "format")) && existsSync(join(path, "images"));
  const current = config.pool.directory ?? home.poolFile;
  if (directory !== current && (config.pool.directory ? isPool(current) : existsSync(current))) {
    throw refuse(
      "--pool-dir",
      `cannot move the pool, which is in ${current}`,
      "use another BERTH_HOME, or uninstall first",
    );
  }
  if (directory === current && existsSync(join(directory, "format"))) return undefined;
  if ((await entriesOf(directory)).length > 0) {
    const hint = `Berth takes the whole directory, so name a new one, such as ${join(directory, "berth")}`;
    throw refuse("--pool-dir", `${directory} is not empty`, hint);
  }
  let existing = directory;
  while (!existsSync(existing)) existing = dirname(existing);
  if ((await statfs(existing)).type >>> 0 !== BTRFS_MAGIC) {
    throw refuse(
      "--pool-dir",
      `${directory} is not on btrfs`,
      "name a directory on btrfs, or leave it out to keep the pool in a file",
    );
  }
  return { directory };
}
