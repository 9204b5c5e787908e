import { PackageText } from "../../contract/packages.ts";
import type { Tree } from "../../host/interface/diff.ts";
import type { Core } from "../core.ts";
import { DPKG_STATUS, installedAutomatically, installedByDpkg } from "../packages/dpkg.ts";
import { readGuestText } from "../packages/guest-text.ts";

const APT_STATES = "/var/lib/apt/extended_states";

/** The apt packages that were asked for by name in a machine, and that its image lacks. */
export async function handInstalled(
  core: Core,
  tree: Tree,
  signal: AbortSignal,
): Promise<{ names: string[]; recommends: boolean }> {
  const read = async (from: Tree, file: string): Promise<string> =>
    (await readGuestText(file, (path) => core.host.diff.readFile(from, path, signal))) ?? "";
  const [status, inImage] = await Promise.all([
    read(tree, DPKG_STATUS),
    read({ ...tree, snapshotId: null }, DPKG_STATUS),
  ]);
  if (status === inImage) return { names: [], recommends: false };

  const automatic = installedAutomatically(await read(tree, APT_STATES));
  const given = new Set(installedByDpkg(inImage).map(({ name }) => name));
  const added = installedByDpkg(status).filter(
    ({ name }) => !given.has(name) && PackageText.safeParse(`apt:${name}`).success,
  );
  const isAutomatic = (name: string): boolean => automatic.has(name.replace(/:.*/, ""));
  const pulledIn = new Set(added.map(({ name }) => name).filter(isAutomatic));
  return {
    names: added.flatMap(({ name }) => (isAutomatic(name) ? [] : name)).sort(),
    // apt does not record whether it was told to leave those out, but it shows.
    recommends: added.some(({ recommends }) => recommends.some((name) => pulledIn.has(name))),
  };
}
