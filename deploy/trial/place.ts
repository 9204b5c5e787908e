// The one directory that holds all of a trial, and its removal.
import { existsSync } from "node:fs";
import { chmod, mkdir, readdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { BerthError } from "../../src/contract/errors.ts";
import { tryLockFile } from "../../src/host/linux/file-lock.ts";
import { homeAt } from "../../src/lib/home.ts";
import { openCache, removeHome } from "../../test/harness/homes.ts";
import { destroyGroup, groupOf } from "./computers.ts";

const ROOT = resolve(process.env.BERTH_TRIAL || "/var/lib/berth-trial");
/** With Nomad's own names after it, a socket's path must stay within 107 bytes. */
const LONGEST = 26;
const LOCK = "berth-trial.lock";

export const PLACE = { root: ROOT, fleet: join(ROOT, "fleet"), control: join(ROOT, "fleet/control.sock") };

/** Removes what a trial left, however it ended. */
async function sweep(): Promise<void> {
  await destroyGroup(groupOf(PLACE.fleet));
  for (const name of await readdir(ROOT)) {
    if (name.startsWith("berth-test-")) {
      await openCache();
      await removeHome(homeAt(join(ROOT, name)));
    } else if (name !== LOCK) await rm(join(ROOT, name), { recursive: true });
  }
}

/** An empty directory, which is removed on disposal. Undefined while another process has it. */
export async function claimPlace(): Promise<AsyncDisposable | undefined> {
  const hint = `set BERTH_TRIAL to a new directory, with a path of at most ${LONGEST} characters`;
  if (Buffer.byteLength(ROOT) > LONGEST) throw new BerthError("invalid_argument", `${ROOT} is too long`, { hint });
  await mkdir(ROOT, { recursive: true });
  if (!existsSync(join(ROOT, LOCK)) && (await readdir(ROOT)).length > 0)
    throw new BerthError("conflict", `${ROOT} is not a trial fleet's, and holds other files`, { hint });
  const lock = await tryLockFile(join(ROOT, LOCK));
  if (!lock) return undefined;
  // PostgreSQL, which is not root, passes through.
  await chmod(ROOT, 0o711);
  await sweep();
  return {
    async [Symbol.asyncDispose]() {
      await using _lock = lock;
      await sweep();
      await rm(ROOT, { recursive: true });
    },
  };
}
