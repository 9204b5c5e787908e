// The clone that this code runs from, and the link to it in PATH.
import { existsSync, realpathSync } from "node:fs";
import { realpath, rm, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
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

/** Whether it made the link. A name that is taken is left alone. */
export async function linkCommand(link = COMMAND_LINK): Promise<boolean> {
  const made = symlink(inClone("berth"), link).then(() => true);
  return (await unless(["EEXIST", "ENOENT", "EROFS"], made)) ?? false;
}

/** Whether it removed the link, which it does only if it leads to this clone. */
export async function unlinkCommand(link = COMMAND_LINK): Promise<boolean> {
  const ours = link !== inClone("berth") && (await linksHere(link));
  if (ours) await rm(link);
  return ours;
}

/** What to type to run this clone. */
export async function commandName(): Promise<string> {
  return (await linksHere(COMMAND_LINK)) ? "berth" : inClone("berth");
}
