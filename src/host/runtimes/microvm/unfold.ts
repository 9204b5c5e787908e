// Diffs and rebuilds work on plain directories. This gives them a microVM's files that way, with nothing mounted.
import { randomBytes } from "node:crypto";
import { lstat, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Logger } from "pino";
import { hasCode } from "../../../contract/errors.ts";
import { MiB } from "../../../contract/units.ts";
import { messageOf, unless } from "../../../lib/system-errors.ts";
import type { Walker } from "../../diff/walker/run.ts";
import { snapshotSubvolume } from "../../storage/btrfs.ts";
import { VM_DISK } from "../../storage/disk-layout.ts";
import { removeSubvolume } from "../../storage/disks.ts";
import type { Pool } from "../../storage/pool.ts";
import { emptyDirectories } from "./own-disk.ts";
import { unreadableDisk } from "./reader/pack.ts";

/** One request often reads a snapshot several times. */
const LINGER_MS = 10_000;

export interface Unfolded extends Disposable {
  /** A subvolume with the usual directories: the one asked for, unless that is a microVM's. */
  path: string;
}

export interface Unfolder {
  /** `subvolume` does not change while its name stays, unless `changing` says so. */
  open(subvolume: string, options?: { changing: boolean }): Promise<Unfolded>;
  /** Turns a disk that nothing runs from back into directories. Its next boot folds them in again. */
  inPlace(subvolume: string, signal?: AbortSignal): Promise<void>;
}

export function createUnfolder({ pool, walker, log }: { pool: Pool; walker: Walker; log: Logger }): Unfolder {
  const copies = new Map<string, { path: string; made: Promise<void>; users: number; timer?: NodeJS.Timeout }>();
  const diskFileOf = (subvolume: string) => unless("ENOENT", lstat(join(subvolume, VM_DISK)));

  async function inPlace(directory: string, signal?: AbortSignal): Promise<void> {
    const found = await diskFileOf(directory);
    if (!found) return;
    if (!found.isFile()) throw unreadableDisk("it is not a regular file");
    const file = join(directory, VM_DISK);
    await emptyDirectories(directory);
    const input = walker({ job: "packVmDisk", file }, { signal });
    // An entry may cost more here than on ext4, but what lies about its size cannot fill the pool.
    const maxBytes = Math.min(found.blocks * 512 * 4 + 64 * MiB, (await pool.space()).room);
    await buffer(walker({ job: "unpack", kind: "disk", directory, maxBytes }, { input, signal })).catch(
      (error: unknown) => {
        throw hasCode(error, "invalid_archive") ? unreadableDisk(messageOf(error).replace(/^.*?: /, "")) : error;
      },
    );
    await rm(dirname(file), { recursive: true });
  }

  async function open(subvolume: string, options = { changing: false }): Promise<Unfolded> {
    if (!(await diskFileOf(subvolume))) return { path: subvolume, [Symbol.dispose]: () => undefined };
    const path = join(pool.root, "scratch", `unfolded-${randomBytes(8).toString("hex")}`);
    const key = options.changing ? path : subvolume;
    const copy = copies.get(key) ?? {
      path,
      made: snapshotSubvolume(subvolume, path).then(() => inPlace(path)),
      users: 0,
    };
    copies.set(key, copy);
    copy.users++;
    clearTimeout(copy.timer);

    function release(afterMs: number): void {
      if (--copy.users > 0) return;
      copy.timer = setTimeout(() => {
        copies.delete(key);
        pool
          .removable()
          .then(() => removeSubvolume(pool, copy.path))
          .catch((err: unknown) => log.warn({ err }, "cannot remove a copy of a microVM's files"));
      }, afterMs).unref();
    }

    await copy.made.catch((error: unknown) => {
      release(0);
      throw error;
    });
    return { path: copy.path, [Symbol.dispose]: () => release(options.changing ? 0 : LINGER_MS) };
  }

  return { open, inPlace };
}
