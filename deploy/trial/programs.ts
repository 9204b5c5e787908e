import { accessSync, constants } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../../src/contract/errors.ts";
import { TEST_PROGRAMS } from "../../test/harness/scratch.ts";

export const NOMAD = join(TEST_PROGRAMS, "nomad");

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Before anything is made. */
export function requirePrograms(): void {
  const ofFleet = ["nomad", "weed", "postgres", "initdb"].filter((name) => !isProgram(join(TEST_PROGRAMS, name)));
  if (ofFleet.length > 0) {
    throw new BerthError("not_found", `${TEST_PROGRAMS} lacks ${ofFleet.join(", ")}`, {
      hint: `put them there, or delete ${join(TEST_PROGRAMS, "..")} and run scripts/prepare-fleet`,
    });
  }
  const path = process.env.PATH?.split(":") ?? [];
  const ofHost = ["ip", "unshare", "nsenter", "setpriv", "findmnt", "flock"].filter(
    (name) => !path.some((directory) => isProgram(join(directory, name))),
  );
  if (ofHost.length > 0) {
    throw new BerthError("not_found", `this host lacks ${ofHost.join(", ")}`, {
      hint: "sudo apt install iproute2 util-linux",
    });
  }
}
