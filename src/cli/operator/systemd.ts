// A home's units, on a host that systemd runs.
import { existsSync } from "node:fs";
import { readFile, readlink, rm } from "node:fs/promises";
import { join } from "node:path";
import { writeAtomically } from "../../lib/atomic-file.ts";
import type { Home } from "../../lib/home.ts";
import { run } from "../../lib/programs.ts";
import { unless } from "../../lib/system-errors.ts";
import { programPaths } from "./installed-program.ts";
import { carryOver, type UnitNames, unitFiles, unitNames } from "./unit-files.ts";

export const unitPath = (name: string): string => join("/etc/systemd/system", name);
/** In the home, which is root's alone: a proxy's URL may hold a password. */
export const environmentFile = (home: Home): string => join(home.root, "server.env");

export const systemctl = (...args: string[]): Promise<string> => run("systemctl", args);

/** Not from inside other namespaces, such as a test's: what systemd starts would see other mounts and ports. */
export async function hasSystemd(): Promise<boolean> {
  if (!existsSync("/run/systemd/system")) return false;
  for (const kind of ["mnt", "net"]) {
    const first = await unless(["EACCES", "ENOENT"], readlink(`/proc/1/ns/${kind}`));
    if (first !== (await readlink(`/proc/self/ns/${kind}`))) return false;
  }
  return true;
}

/** Nothing, unless systemd is what starts this home's server. */
export async function installedUnits(home: Home): Promise<UnitNames | undefined> {
  const names = unitNames(home);
  return existsSync(unitPath(names.server)) && (await hasSystemd()) ? names : undefined;
}

export async function unitProperty(unit: string, name: string): Promise<string> {
  return (await systemctl("show", "--value", `--property=${name}`, unit)).trim();
}

/** Throws if the units cannot be written for these paths. */
export function planUnits(home: Home, poolDirectory: string | undefined): Record<string, string> {
  const { node, programs } = programPaths(home);
  return unitFiles({ home, poolDirectory, environmentFile: environmentFile(home), node, programs });
}

/** Writes and enables the units. It starts and stops nothing. */
export async function installUnits(home: Home, units: Record<string, string>): Promise<void> {
  await update(environmentFile(home), 0o600, (stored) => carryOver(stored, process.env));
  for (const [name, text] of Object.entries(units)) await update(unitPath(name), 0o644, () => text);
  // This also makes systemd read the files again.
  await systemctl("enable", unitNames(home).server);
}

/** A file's age tells quickstart whether the running server has its settings, so it is written only to change it. */
async function update(path: string, mode: number, change: (stored: string) => string): Promise<void> {
  const stored = (await unless("ENOENT", readFile(path, "utf8"))) ?? "";
  if (change(stored) !== stored) await writeAtomically(path, change(stored), mode);
}

/** Whether there were any. They must have been stopped. */
export async function removeUnits(home: Home): Promise<boolean> {
  const names = await installedUnits(home);
  if (!names) return false;
  await systemctl("disable", "--no-reload", names.server);
  for (const name of [names.machines, names.server]) {
    if ((await unitProperty(name, "ActiveState")) === "failed") await systemctl("reset-failed", name);
    await rm(unitPath(name), { force: true });
  }
  await systemctl("daemon-reload");
  return true;
}
