import { appendFileSync } from "node:fs";
import { mkdir, rm, truncate } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { formatSize } from "../../contract/units.ts";
import type { Home } from "../../lib/home.ts";
import { messageOf } from "../../lib/system-errors.ts";
import { tryLockFile } from "../linux/file-lock.ts";
import type { Pool } from "../storage/pool.ts";
import { recipeNamed } from "./recipes/index.ts";
import type { Build } from "./recipes/recipe.ts";
import { BASE_IMAGE, type Image, openImages } from "./store.ts";

export interface BuildRequest extends Pick<Build, "source" | "mirror" | "signal" | "onProgress"> {
  home: Home;
  pool: Pool;
  recipe: string;
}

/** Builds a recipe's image, and first the one that it adds to, if that is missing. A failure leaves no image. */
export async function buildImage(request: BuildRequest): Promise<Image> {
  const { home, pool, recipe: name } = request;
  const recipe = recipeNamed(name);
  const images = openImages(pool.root);
  const { from } = recipe;
  const parent = from ? ((await images.find(from)) ?? (await buildImage({ ...request, recipe: from }))) : undefined;

  const logFile = join(home.root, "image-build.log");
  await using lock = await tryLockFile(logFile);
  if (!lock) {
    throw new BerthError("conflict", "another image is being built on this host", {
      hint: `run this again when that has ended; its log is ${logFile}`,
    });
  }
  await truncate(logFile);
  await requireRoom(pool, `building the image ${name}`, recipe.bytes);

  // A stock host has no npm, so the base image lends its own.
  const base = await images.find(BASE_IMAGE);
  const lent = base ? join(images.rootOf(base.digest), "usr/local/bin") : join(request.source, ".runtime/bin");
  const env = { ...process.env, PATH: [dirname(process.execPath), process.env.PATH, lent].join(":") };
  const log = (line: string) => appendFileSync(logFile, `${line}\n`);
  const scratch = join(home.root, "image-build");
  const clear = () => rm(scratch, { recursive: true, force: true });

  return await images.add({
    name,
    from: parent?.digest,
    source: "built",
    async fill(root) {
      await clear();
      await mkdir(scratch, { mode: 0o700 });
      try {
        await recipe.make({ ...request, root, scratch, env, log });
      } catch (cause) {
        log(messageOf(cause));
        if (cause instanceof BerthError || request.signal?.aborted) throw cause;
        throw new BerthError("unavailable", `cannot build the image ${name}: ${messageOf(cause)}`, {
          hint: `the full log is ${logFile}; check that \`apt-get update\` and \`npm ping\` work, and run this again`,
          cause,
        });
      } finally {
        await clear();
      }
      request.onProgress("computing its digest");
    },
  });
}

async function requireRoom(pool: Pool, what: string, bytes: number): Promise<void> {
  // An interrupted build's draft has only just been deleted.
  if ((await pool.space()).free < bytes) await pool.reclaim().then(() => pool.grow());
  const { free } = await pool.space();
  if (free >= bytes) return;
  throw new BerthError("disk_full", `${what} needs ${formatSize(bytes)}, and the pool has ${formatSize(free)} free`, {
    hint: "free some space on the host, or raise `berth setup --pool-size`, and run this again",
  });
}
