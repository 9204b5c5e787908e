import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import type { Job } from "../environments/run-step.ts";
import { makeStepMachine } from "../environments/step-machines.ts";
import type { Work } from "../environments/steps.ts";
import { visit } from "../machines/reach.ts";
import type { MachineRow } from "../machines/rows.ts";
import { untilReady } from "../services/readiness.ts";

/**
 * The machine of a live environment's last step, once its services are ready. It has the variables and secrets that
 * the environment's machines will have, since a service whose variables differ is restarted.
 */
export async function warmUp(
  core: Core,
  caller: Caller,
  { build, place, timeout }: Job,
  { env, services = {} }: Extract<Work, { kind: "live" }>,
): Promise<MachineRow> {
  const machine = await makeStepMachine(core, caller, place, { env, services });
  using here = await visit(core, caller, machine);
  for (const name of Object.keys(services)) await untilReady(core, here, name, { wait: timeout, signal: build.signal });
  return machine;
}
