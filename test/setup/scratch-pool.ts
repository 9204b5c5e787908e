import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { openImages } from "../../src/host/images/store.ts";
import { closePool, openPool } from "../../src/host/storage/pool.ts";
import { homeAt } from "../../src/lib/home.ts";

/** An empty directory that lasts as long as the test. */
export async function scratchDirectory(): Promise<string> {
  const directory = await mkdtemp("/var/tmp/berth-setup-");
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

/** A small real pool that lasts as long as the test. */
export async function scratchPool() {
  const home = homeAt(await scratchDirectory());
  const { root } = await openPool({ home, settings: { maxSize: 256 * MiB, reserve: 0 } });
  onTestFinished(() => closePool(home));
  return { root, home };
}

/** An image that holds one file, `content`. */
export function addImage(poolRoot: string, name: string, content: string) {
  return openImages(poolRoot).add({ name, fill: (directory) => writeFile(join(directory, "content"), content) });
}
