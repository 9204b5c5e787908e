// A home keeps its own copy of the program that serves it, so that `git pull`, `npm ci` and a build change nothing that
// runs. HOME/programs/ID is one version, and the link HOME/programs/current says which one starts.
import { createHash } from "node:crypto";
import { constants, existsSync } from "node:fs";
import {
  copyFile,
  link,
  mkdir,
  readdir,
  readFile,
  readlink,
  realpath,
  rename,
  rm,
  stat,
  symlink,
  utimes,
} from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { flush } from "../../host/storage/btrfs.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";
import { inClone } from "./installation.ts";

const CURRENT = "current";
/** What the bundles load from beside them: see `external` in scripts/build.ts. The guest's Bun is optional. */
const UNBUNDLED = ["koffi", "ssh2", "isolated-vm"];

const Names = z.record(z.string(), z.string()).default({});
const Package = z.object({ dependencies: Names, optionalDependencies: Names });

export function programPaths(home: Home, version = CURRENT): { node: string; programs: string } {
  return { node: join(home.programs, version, "node"), programs: join(home.programs, version, "dist") };
}

export const currentVersion = (home: Home): Promise<string | undefined> =>
  unless("ENOENT", readlink(join(home.programs, CURRENT)));

async function filesIn(directory: string): Promise<string[]> {
  const entries = await readdir(inClone(directory), { recursive: true, withFileTypes: true });
  const prefix = inClone(".").length + 1;
  return entries.flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name).slice(prefix) : [])).sort();
}

async function packageFiles(): Promise<string[]> {
  const read = async (path: string) => Package.parse(JSON.parse(await readFile(inClone(path), "utf8")));
  const names = new Set([...UNBUNDLED, ...Object.keys((await read("src/package.json")).optionalDependencies)]);
  const required = new Set(UNBUNDLED);
  const files: string[] = [];
  for (const name of names) {
    if (!existsSync(inClone(`node_modules/${name}/package.json`))) {
      // An optional one is for another processor.
      if (!required.has(name)) continue;
      throw new BerthError("internal", `the package ${name} is not installed in the clone`, {
        hint: `run ${inClone("scripts/bootstrap")}, and then this again`,
      });
    }
    const { dependencies, optionalDependencies } = await read(`node_modules/${name}/package.json`);
    for (const needed of Object.keys({ ...dependencies, ...optionalDependencies })) names.add(needed);
    for (const needed of required.has(name) ? Object.keys(dependencies) : []) required.add(needed);
    files.push(...(await filesIn(`node_modules/${name}`)));
  }
  return files;
}

/** npm replaces files and never rewrites one, so a link will do, unless somebody other than root could change it. */
async function place(from: string, to: string, mayLink: boolean): Promise<void> {
  await mkdir(dirname(to), { recursive: true });
  const { uid, atime, mtime } = await stat(from);
  const linked = () => link(from, to).then(() => true);
  if (mayLink && uid === 0 && (await unless(["EXDEV", "EPERM", "EMLINK"], linked()))) return;
  await copyFile(from, to, constants.COPYFILE_FICLONE);
  await utimes(to, atime, mtime);
}

/** Copies the clone's present build into the home, unless it is there, and returns its version. Nothing uses it yet. */
export async function stageBuild(home: Home): Promise<string> {
  const built = ["package.json", ...(await filesIn("dist"))];
  const hash = createHash("sha256").update(process.version);
  for (const path of [...built, "package-lock.json"]) hash.update(path).update(await readFile(inClone(path)));
  const version = hash.digest("hex").slice(0, 16);
  if (existsSync(join(home.programs, version))) return version;

  const draft = join(home.programs, "draft");
  await rm(draft, { recursive: true, force: true });
  for (const path of built) await place(inClone(path), join(draft, path), false);
  for (const path of await packageFiles()) await place(inClone(path), join(draft, path), true);
  await place(await realpath(process.execPath), join(draft, "node"), true);
  await flush(draft);
  await rename(draft, join(home.programs, version));
  return version;
}

/** In one step. The next server to start is this version. */
export async function useVersion(home: Home, version: string): Promise<void> {
  const draft = join(home.programs, "next");
  await rm(draft, { force: true });
  await symlink(version, draft);
  await rename(draft, join(home.programs, CURRENT));
  await flush(home.root);
}

export async function removeOtherVersions(home: Home): Promise<void> {
  const keep = [CURRENT, await currentVersion(home)];
  for (const name of await readdir(home.programs)) {
    if (!keep.includes(name)) await rm(join(home.programs, name), { recursive: true });
  }
}

/** Gives a home its first program. The caller holds the home's lock. */
export async function ensureProgram(home: Home): Promise<void> {
  if (!(await currentVersion(home))) await useVersion(home, await stageBuild(home));
}
