// Space that is really taken on the host, and given up when the host's disk fills: room for the pool to write out what
// it holds in memory, and for the database.
import { rm, stat } from "node:fs/promises";
import type { Home } from "../../lib/home.ts";
import { run } from "../../lib/programs.ts";
import { unless } from "../../lib/system-errors.ts";

export const ballastBytes = async (home: Home): Promise<number> =>
  (await unless("ENOENT", stat(home.ballast)))?.size ?? 0;

export const dropBallast = (home: Home): Promise<void> => rm(home.ballast, { force: true });

export async function takeBallast(home: Home, bytes: number): Promise<void> {
  if (bytes === (await ballastBytes(home))) return;
  await dropBallast(home);
  if (bytes > 0) await run("fallocate", ["--posix", "--length", String(bytes), home.ballast]);
}
