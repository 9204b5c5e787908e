import { accessSync, constants } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../../src/contract/errors.ts";

/** Where scripts/prepare-fleet puts them. */
const FLEET_PROGRAMS = `${process.env.BERTH_TEST_CACHE || "/var/cache/berth-test"}-programs/bin`;
export const NOMAD = join(FLEET_PROGRAMS, "nomad");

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
  const ofFleet = ["nomad", "weed", "postgres", "initdb"].filter((name) => !isProgram(join(FLEET_PROGRAMS, name)));
  if (ofFleet.length > 0) {
    throw new BerthError("not_found", `${FLEET_PROGRAMS} lacks ${ofFleet.join(", ")}`, {
      hint: `put them there, or delete ${join(FLEET_PROGRAMS, "..")} and run scripts/prepare-fleet`,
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
