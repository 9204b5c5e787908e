import { eventually, within } from "../../lib/waiting.ts";
import type { GuestConnection } from "../guest/connection.ts";
import type { Cgroup } from "../linux/cgroups.ts";
import type { Instance } from "../runtimes/runtime.ts";

const COMMANDS_DEADLINE_MS = 5000;
const HALT_DEADLINE_MS = 20_000;

/**
 * Asks a guest to stop, and waits a while. The guest is untrusted, so nothing here can fail or hang:
 * whatever is left afterwards is killed.
 */
export async function askToStop(options: {
  connection: Promise<GuestConnection>;
  cgroup: Cgroup;
  reason: string;
  /** Resolves when the commands' last output is stored. */
  drained(): Promise<unknown>;
  halt: boolean;
  instance: Instance;
  signal?: AbortSignal | undefined;
}): Promise<void> {
  const { connection, cgroup, instance, signal } = options;
  const { patience = 1 } = instance;
  const heard = async (ask: (agent: GuestConnection) => Promise<unknown>): Promise<boolean> => {
    const answer = connection.then(ask).then(
      () => true,
      () => false,
    );
    return (await within(answer, COMMANDS_DEADLINE_MS * patience, signal)) ?? false;
  };
  await heard((agent) => agent.shutdown(options.reason).then(() => options.drained()));
  if (!options.halt) await heard(async (agent) => instance.quiesce?.(agent));
  if (!options.halt || !(await heard((agent) => agent.powerOff()))) return;
  await eventually(async () => !(await cgroup.populated()), HALT_DEADLINE_MS * patience, signal);
}
