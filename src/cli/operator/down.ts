import { teardown } from "../../host/teardown.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { classifyHome, lockHome, notAHome } from "./home-directory.ts";
import { requireRoot } from "./privilege.ts";
import { findServer, stopServer } from "./server-process.ts";
import { step, warning } from "./terminal.ts";

export async function downCommand(): Promise<void> {
  requireRoot("down");
  const home = homeAt();
  const kind = await classifyHome(home);
  if (kind === "foreign") throw notAHome(home);
  if (kind === "unused") return step(`Nothing runs: ${home.root} has not been set up`);
  await using _lock = await lockHome(home);
  await down(home);
  step("Berth is down. The machines that were running come back with the next `quickstart` or `serve`");
}

/** Leaves no process and no mount of this home. The caller holds the home's lock. */
export async function down(home: Home): Promise<void> {
  const pid = await findServer(home);
  if (pid !== undefined) {
    step("Shutting down the machines and the server");
    if (!(await stopServer(home, pid, "shut down"))) warning("the server did not exit in time, and was killed");
  }
  await teardown(home);
}
