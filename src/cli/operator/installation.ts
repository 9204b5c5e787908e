// The clone that this code runs from, and the link to it in PATH.
import { existsSync, realpathSync } from "node:fs";
import { realpath, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import type { Home } from "../../lib/home.ts";
import { unless } from "../../lib/system-errors.ts";

export const COMMAND_LINK = "/usr/local/bin/berth";

/** A path in the clone. This module's depth there differs between the source and the bundle. */
export function inClone(path: string): string {
  for (let directory = import.meta.dirname; directory !== "/"; directory = dirname(directory)) {
    if (existsSync(join(directory, "scripts/bootstrap"))) return join(realpathSync(directory), path);
  }
  throw new BerthError("unsupported", "this copy of Berth lacks its scripts directory", {
    hint: "run ./berth from a clone of the repository",
  });
}

async function linksHere(link: string): Promise<boolean> {
  return (await unless(["ENOENT", "ELOOP", "EACCES"], realpath(link))) === inClone("berth");
}

/** Present in the one home whose set-up made the link, so that uninstalling another leaves it. */
const receipt = (home: Home) => join(home.root, "made-command-link");

/** Whether it made the link. A name that is taken is left alone. */
export async function linkCommand(home: Home, link = COMMAND_LINK): Promise<boolean> {
  const linking = symlink(inClone("berth"), link).then(() => true);
  const made = (await unless(["EEXIST", "ENOENT", "EROFS"], linking)) ?? false;
  if (made) await writeFile(receipt(home), "");
  return made;
}

/** Whether it removed the link, which it does only if this home made it and it still leads to this clone. */
export async function unlinkCommand(home: Home, link = COMMAND_LINK): Promise<boolean> {
  const ours = existsSync(receipt(home)) && (await linksHere(link));
  if (ours) await rm(link);
  return ours;
}

/** What to type to run this clone. */
export async function commandName(): Promise<string> {
  return (await linksHere(COMMAND_LINK)) ? "berth" : inClone("berth");
}
