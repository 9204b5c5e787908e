import type { Home } from "../lib/home.ts";
import type { Config } from "./config.ts";
import { log } from "./process.ts";

/** What `openLocalHost` takes from a home and its configuration, for a server and for `berth host` alike. */
export function hostOptionsOf(home: Home, { pool, s3, allowPrivate, timelineWatch }: Config) {
  const watchPrograms = timelineWatch.includes("programs");
  return { home, log, pool, s3, allowPrivate, watchPrograms, programs: import.meta.dirname };
}
