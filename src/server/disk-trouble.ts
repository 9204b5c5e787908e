// What the disk guard tells other processes. The note is under /run, which has room when the disk has none.
import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { BerthError } from "../contract/errors.ts";
import { examineDisk, explainTrouble } from "../host/storage/trouble.ts";
import type { Home } from "../lib/home.ts";
import { readConfig } from "./config.ts";

const noteOf = (home: Home): string => join(home.run, "paused-for-disk");

export const notePaused = (home: Home, paused: boolean): Promise<void> =>
  paused ? writeFile(noteOf(home), "") : rm(noteOf(home), { force: true });

export async function currentTrouble(home: Home): Promise<BerthError | undefined> {
  const { pool } = await readConfig(home);
  const now = await examineDisk(home, pool);
  return now.readOnly || now.room === "none" || existsSync(noteOf(home)) ? explainTrouble(now, pool) : undefined;
}
