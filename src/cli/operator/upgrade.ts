// A failed `npm ci` leaves the clone with no packages, and `upgrade` is what puts them back. So this file loads none.
import { existsSync } from "node:fs";
import type { Home } from "../../lib/home.ts";
import { inClone } from "./installation.ts";
import { requireRoot } from "./privilege.ts";
import { buildAndRun } from "./rebuild.ts";

export async function upgrade(options: { built?: boolean }): Promise<void> {
  requireRoot("upgrade");
  if (!options.built && !existsSync(inClone("node_modules/.berth-installed"))) return buildAndRun("upgrade");
  await (await import("./upgrade-home.ts")).upgradeHome(options);
}

export const switchToBuild = async (home: Home): Promise<boolean> =>
  (await import("./upgrade-home.ts")).switchToBuild(home);
