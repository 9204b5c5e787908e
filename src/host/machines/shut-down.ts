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
  const halted =
    options.halt &&
    (await heard((agent) => agent.powerOff())) &&
    (await eventually(async () => !(await cgroup.populated()), HALT_DEADLINE_MS * patience, signal));
  if (!halted) await writeOut(instance, () => connection, signal);
}

/** A guest with a cache of its own is given a while to empty it onto its disk, as the host would do for any other. */
export async function writeOut(
  instance: Instance,
  connect: () => Promise<GuestConnection>,
  signal?: AbortSignal,
): Promise<void> {
  if (!instance.quiesce) return;
  const written = connect().then(async (agent) => {
    await using _held = await instance.quiesce?.(agent);
  });
  await within(Promise.allSettled([written]), HALT_DEADLINE_MS * (instance.patience ?? 1), signal);
}
