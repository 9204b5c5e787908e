import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../../lib/system-errors.ts";

const HOST_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg";
const HOST_APT_KEYS = "/etc/apt/trusted.gpg.d";

/** In the clone: Debian 13's three public archive keys, from debian-archive-keyring. docs/images.md lists them. */
export const BUNDLED_KEYS = "src/host/images/debian/debian-13-keys.gpg";

export type KeyringAge = "current" | "old" | "missing";

/** Goes by the names on the keys. That only chooses which keys apt is given: it verifies every signature itself. */
export async function keyringAge(path = HOST_KEYRING): Promise<KeyringAge> {
  const keys = await unless("ENOENT", readFile(path));
  if (!keys) return "missing";
  return keys.includes("(13/trixie)") ? "current" : "old";
}

/** Fills a new directory with the keys for a build: the host's, and the bundled ones if it lacks Debian 13's. */
export async function gatherKeys(directory: string, from: { bundled?: string; host?: string }): Promise<void> {
  const { bundled, host = HOST_KEYRING } = from;
  await mkdir(directory);
  const copy = async (source: string, name: string) => {
    const keys = await unless(["ENOENT", "EISDIR"], readFile(source));
    if (keys) await writeFile(join(directory, name), keys);
  };
  // A private mirror may sign with a key of its own.
  for (const name of (await unless("ENOENT", readdir(HOST_APT_KEYS))) ?? [])
    await copy(join(HOST_APT_KEYS, name), name);
  // Even an old keyring goes in: if mmdebstrap finds one of its keys missing, it tells apt to trust that keyring alone.
  await copy(host, "berth-host.gpg");
  if (bundled && (await keyringAge(host)) !== "current") await copy(bundled, "berth-bundled.gpg");
}
