import { spawnSync } from "node:child_process";
import { BerthError } from "../../contract/errors.ts";
import { inClone } from "./installation.ts";

export const STILL_OLD = "the version from before is still in use";

/** Brings the clone's dependencies and build up to date, and replaces this process with that build's CLI. */
export function buildAndRun(...args: string[]): void {
  if (spawnSync(inClone("scripts/bootstrap"), { stdio: ["ignore", "inherit", "inherit"] }).status !== 0) {
    throw new BerthError("internal", `the build failed; ${STILL_OLD}`, {
      hint: "mend what the errors above name, and run this again",
    });
  }
  const node = inClone(".runtime/bin/node");
  process.execve?.(node, [node, inClone("dist/cli.js"), ...args], process.env);
}
