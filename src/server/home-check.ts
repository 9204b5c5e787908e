import { existsSync } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../contract/errors.ts";
import type { Home } from "../lib/home.ts";
import { migrationsOf } from "./database.ts";
import { refuseNewer } from "./database-file.ts";

/** Exists from the first step of a restore to its last. */
export const restoreMarker = (home: Home): string => join(home.root, "restore-unfinished");

export function refuseUnfinishedRestore(home: Home): void {
  if (existsSync(restoreMarker(home))) {
    throw new BerthError("conflict", `a restore into ${home.root} has not finished`, {
      hint: "wait for it, or if it was interrupted, run `sudo berth restore DIR` again",
    });
  }
}

/** Refuses a home that this Berth must not touch. */
export async function checkHome(home: Home): Promise<void> {
  refuseUnfinishedRestore(home);
  refuseNewer(home.root, await migrationsOf(home));
}
