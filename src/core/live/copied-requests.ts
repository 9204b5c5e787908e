import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { lookUpMachine } from "../machines/rows.ts";

/**
 * Whose Idempotency-Key a request's is, if not its caller's alone. A program that forks its own machine live wakes in
 * every copy with that request unanswered, and sends it again. It must get the first answer there, and fork no further.
 */
export async function sharedOwner(
  core: Core,
  caller: Caller,
  request: { path: string; body: unknown },
): Promise<string | undefined> {
  const { machineId, projectId } = caller;
  if (!machineId || !request.path.endsWith("/fork") || !(request.body as { live?: boolean }).live) return undefined;
  const machine = await lookUpMachine(core.db, projectId, machineId);
  return machine && `task:${machine.taskId}`;
}
