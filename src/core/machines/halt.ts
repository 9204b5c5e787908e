import type { StopManner } from "../../host/interface/machines.ts";
import { commandsSettled } from "../commands/elsewhere.ts";
import type { Core } from "../core.ts";
import { observeStop } from "../timeline/observe.ts";

/** Ends the present boot, if there is one, and waits until its commands are recorded as ended. */
export async function halt(
  core: Core,
  machineId: string,
  options: { manner: StopManner; reason: string; signal?: AbortSignal },
): Promise<void> {
  const boot = await core.host.machines.status(machineId);
  if (boot) await core.host.machines.stop(boot, options);
  await commandsSettled(core, machineId);
  await observeStop(core, machineId);
}
