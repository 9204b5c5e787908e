import { parseInput } from "../contract/parse.ts";
import { type Config, FleetSettings } from "./config.ts";

/** Undefined for a server that runs its machines itself. A shell that only happens to know a Nomad makes no fleet. */
export function fleetSettingsOf({ fleet }: Config, env: NodeJS.ProcessEnv): Config["fleet"] {
  if (!fleet && !(env.NOMAD_ADDR && env.BERTH_DATABASE_URL)) return undefined;
  const settings = { ...fleet, ...(env.BERTH_FLEET_LEASE && { lease: env.BERTH_FLEET_LEASE }) };
  return parseInput(FleetSettings, settings, {
    subject: "BERTH_FLEET_LEASE",
    hint: "set BERTH_FLEET_LEASE to a duration such as 60s, or unset it",
  });
}
