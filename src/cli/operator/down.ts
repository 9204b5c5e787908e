import { teardown } from "../../host/teardown.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { step, warning } from "../text/steps.ts";
import { classifyHome, lockHome, notAHome } from "./home-directory.ts";
import { requireRoot } from "./privilege.ts";
import { findServer, stopServer } from "./server-process.ts";
import { installedUnits, systemctl } from "./systemd.ts";

export async function downCommand(options: { forSystemd?: boolean }): Promise<void> {
  requireRoot("down");
  const home = homeAt();
  const kind = await classifyHome(home);
  if (kind === "foreign") throw notAHome(home);
  if (kind === "unused") return step(`Nothing runs: ${home.root} has not been set up`);
  // No lock: whoever asked systemd to stop the unit may hold it, and a host that shuts down cannot wait.
  if (options.forSystemd) return stopEverything(home);
  await using _lock = await lockHome(home);
  await down(home);
  step("Berth is down. The machines that were running come back when the server next starts");
}

/** Leaves no process and no mount of this home. The caller holds the home's lock. */
export async function down(home: Home): Promise<void> {
  const units = await installedUnits(home);
  if (units) {
    step(`Stopping ${units.machines} and ${units.server}`);
    await systemctl("stop", units.machines, units.server);
  }
  // Also after the units: they know nothing of a server that `berth serve` started.
  await stopEverything(home);
}

async function stopEverything(home: Home): Promise<void> {
  const pid = await findServer(home);
  if (pid !== undefined) {
    step("Shutting down the machines and the server");
    if (!(await stopServer(home, pid, "shut down"))) warning("the server did not exit in time, and was killed");
  }
  await teardown(home);
}
