// The directory or the s3:// address that `backup` and `restore` are given.
import { existsSync } from "node:fs";
import { chmod, mkdir, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { inDirectory, type Place } from "../../host/backup/place.ts";
import { tryLockFile } from "../../host/linux/file-lock.ts";
import { S3Address } from "../../host/objects/settings.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { readConfig } from "../../server/config.ts";
import { note } from "../text/steps.ts";
import { entriesOf } from "./home-directory.ts";

/** Says that a place is a back-up's, and is a directory's lock. */
const MARKER = "berth-backup";

export interface OpenPlace extends AsyncDisposable {
  place: Place;
  /** Unless the place is in object storage. */
  directory: string | undefined;
}

/** One run, check or restore at a time, since a run removes the chunks that it no longer needs. */
async function lock(directory: string): Promise<AsyncDisposable> {
  const held = await tryLockFile(join(directory, MARKER));
  if (held) return held;
  throw new BerthError("in_use", `another berth command is working on ${directory}`, { hint: "wait for it to end" });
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

/** A mistyped address must not pass for the name of a directory. */
export function parsePlace(given: string): { address: string } | { directory: string } {
  if (given === "") throw new BerthError("invalid_argument", "DIR is empty", { hint: "name a directory" });
  if (!/^(s3:|[a-z][a-z0-9+]*:\/\/)/i.test(given)) return { directory: resolve(given) };
  const address = S3Address.safeParse(given).data;
  if (address) return { address };
  throw new BerthError("invalid_argument", `${JSON.stringify(given)} is not an address that Berth can use`, {
    hint: "name a directory, or s3://BUCKET/PREFIX in letters, digits and . _ - =; the endpoint is BERTH_S3_ENDPOINT",
  });
}

export async function openPlace(
  home: Home,
  where: ReturnType<typeof parsePlace>,
  purpose: "read" | "write",
): Promise<OpenPlace> {
  await using held = new AsyncDisposableStack();
  let place: Place;
  if ("address" in where) {
    const { inBucket } = await import("../../host/backup/in-bucket.ts");
    const bucket = held.use(inBucket((await readConfig(home)).s3, where.address));
    if (purpose === "write") await bucket.claim(MARKER);
    place = bucket;
  } else {
    const { directory } = where;
    if (purpose === "write") {
      await claimDirectory(directory, [home.root, (await readConfig(home)).pool.directory ?? home.poolMount]);
      held.use(await lock(directory));
      if ((await stat(directory)).dev === (await stat(home.root)).dev)
        note(
          "That is on the home's own disk: it is lost with that disk, and if it fills the disk, machines are paused",
        );
    } else if (existsSync(join(directory, MARKER))) {
      // A back-up on read-only media cannot be locked, and needs no lock.
      held.use(await unless(["EROFS", "EACCES"], lock(directory)));
    }
    place = inDirectory(directory);
  }
  const owned = held.move();
  const directory = "directory" in where ? where.directory : undefined;
  return { place, directory, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}
