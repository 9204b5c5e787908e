import { existsSync } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { type Home, homeAt } from "../../lib/home.ts";
import { readConfig } from "../../server/config.ts";
import { fleetSettingsOf } from "../../server/fleet-settings.ts";
import { classifyHome, notAHome } from "./home-directory.ts";
import { requireRoot } from "./privilege.ts";
import { hostProgram, serverProgram } from "./server-process.ts";

/** A fleet's server has no pool, so its home needs no set-up. It does need a certificate. */
async function servesFleet(home: Home): Promise<boolean> {
  if (!existsSync(process.env.BERTH_FLEET_CERT || join(home.root, "fleet.pem"))) return false;
  return fleetSettingsOf(await readConfig(home), process.env) !== undefined;
}

/** Becomes the server, so that a service manager's signals and main pid are the server's own. */
export async function serve(flags: string[], command: "serve" | "host" = "serve"): Promise<void> {
  requireRoot(command);
  const home = homeAt();
  const found = await classifyHome(home);
  const kind = found !== "home" && command === "serve" && (await servesFleet(home)) ? "home" : found;
  if (kind === "foreign") throw notAHome(home);
  if (kind === "unused")
    throw new BerthError("not_found", `${home.root} has not been set up`, { hint: "sudo ./berth setup" });
  process.execve?.(
    process.execPath,
    [process.execPath, command === "host" ? hostProgram() : serverProgram(), ...flags],
    {
      ...process.env,
      BERTH_HOME: home.root,
    },
  );
}
