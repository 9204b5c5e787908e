import { INSTALL_COMMAND } from "../../contract/guest/installer.ts";
import { parsePackage } from "../../contract/packages.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { filesOf } from "../files/files.ts";
import { missingPackages } from "../packages/installed.ts";

/** Installs those that the machine lacks. If it has them all, this reaches no mirror. */
export async function installCommand(
  core: Core,
  caller: Caller,
  machineId: string,
  packages: string[],
): Promise<string[]> {
  const missing = await missingPackages(filesOf(core, caller, machineId), packages.map(parsePackage));
  return [...INSTALL_COMMAND, ...missing.map((each) => each.text)];
}

export function presetsFor(packages: string[]): string[] {
  return [...new Set(packages.map((line) => `@${parsePackage(line).manager}`))];
}
