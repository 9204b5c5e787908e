import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../../lib/system-errors.ts";
import { type Mirrors } from "./mirrors.ts";
import { type Bootstrap, mmdebstrap } from "./mmdebstrap.ts";

export const HOST_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";

/** `current` has Debian 13's keys. `old` can verify Debian 12, whose keyring package has them. */
export type KeyringAge = "current" | "old" | "unusable" | "missing";

/** Goes by the names on the keys. That only chooses a route: apt verifies every signature on either. */
export async function keyringAge(path = HOST_KEYRING): Promise<KeyringAge> {
  const keys = await unless("ENOENT", readFile(path));
  if (!keys) return "missing";
  if (keys.includes("(13/trixie)")) return "current";
  return keys.includes("(12/bookworm)") || keys.includes("(11/bullseye)") ? "old" : "unusable";
}

/**
 * Unpacks Debian 12's keyring package into `directory`, and returns the keyring's path. Each release is also signed
 * with the key of the one before, so `trusted` vouches for it. The host's own keyring is not changed.
 */
export async function fetchKeyring(
  job: Pick<Bootstrap, "options" | "onLine"> & { trusted: string; mirrors: Mirrors | undefined; directory: string },
): Promise<string> {
  await mmdebstrap({
    suite: "bookworm",
    target: job.directory,
    sources: job.mirrors && `deb ${job.mirrors.main} bookworm main\n`,
    options: [...job.options, `--keyring=${job.trusted}`, "--variant=extract", "--include=debian-archive-keyring"],
    onLine: job.onLine,
  });
  return join(job.directory, HOST_KEYRING);
}
