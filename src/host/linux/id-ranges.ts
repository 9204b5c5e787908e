// Each running machine borrows a range of host ids. Disks are id-mapped, so the range may differ from boot to boot.
import { mkdir, readdir, readFile, readlink, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { unless } from "../../lib/system-errors.ts";

/** Images hold ids above 65,535. */
export const RANGE_SIZE = 2 ** 20;
export const NOBODY = 65_534;
const FIRST = 16;
/** Many programs mishandle ids from 2^31 up, and systemd reserves the last range below that. */
const LAST = 2046;

/** Shared by every home on the host. A lease is a link to its holder, and making a link is atomic. */
const LEASES = "/run/berth/id-ranges";

/** The ranges that overlap none of the lines of /etc/subuid and /etc/subgid, by their first id. */
export function freeRanges(subordinateIds: string): number[] {
  const taken = subordinateIds.split("\n").map((line) => line.split(":").slice(1).map(Number));
  return Array.from({ length: LAST - FIRST + 1 }, (_, index) => (FIRST + index) * RANGE_SIZE).filter(
    (base) => !taken.some(([start = 0, count = 0]) => start < base + RANGE_SIZE && base < start + count),
  );
}

export async function leaseIdRange(holder: string): Promise<number> {
  await mkdir(LEASES, { recursive: true, mode: 0o700 });
  const files = await Promise.all(
    ["/etc/subuid", "/etc/subgid"].map((path) => unless("ENOENT", readFile(path, "utf8"))),
  );
  const leased = new Set(await readdir(LEASES));
  for (const base of freeRanges(files.join("\n"))) {
    if (leased.has(String(base))) continue;
    if (
      await unless(
        "EEXIST",
        symlink(holder, join(LEASES, String(base))).then(() => true),
      )
    )
      return base;
  }
  throw new BerthError("no_capacity", "this host has no range of user ids left for another running machine", {
    hint: "archive or delete a machine, or narrow the ranges in /etc/subuid and /etc/subgid",
  });
}

/** Without `base`, every lease is searched: a crash may have come before the range was written down. */
export async function releaseIdRange(holder: string, base?: number): Promise<void> {
  for (const name of base === undefined ? ((await unless("ENOENT", readdir(LEASES))) ?? []) : [String(base)]) {
    if ((await unless("ENOENT", readlink(join(LEASES, name)))) === holder) await rm(join(LEASES, name));
  }
}
