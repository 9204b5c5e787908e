import { hasCode } from "../../contract/errors.ts";
import type { ServiceLogChunk } from "../../host/interface/guest.ts";
import type { Guest } from "../../host/interface/machines.ts";
import { plainText } from "../../lib/plain-text.ts";
import { disposingAfter } from "../../lib/streams.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { visit } from "../machines/reach.ts";
import { findMachine, lookUpMachine } from "../machines/rows.ts";
import { findDefinition } from "./definitions.ts";

const TAIL = { bytes: 4096, lines: 20, readMs: 3000 };

/** The last lines, as plain text. */
export async function logTail(guest: Guest, name: string): Promise<string[]> {
  // A service may write faster than this reads.
  const enough = AbortSignal.timeout(TAIL.readMs);
  let tail = Buffer.alloc(0);
  try {
    for await (const { data } of guest.serviceLogs({ name, cursor: 0, follow: false }, enough)) {
      tail = Buffer.concat([tail, data]).subarray(-TAIL.bytes);
    }
  } catch (error) {
    if (!enough.aborted) throw error;
  }
  return plainText(tail)
    .split("\n")
    .map((line) => line.replaceAll("\t", " ").trimEnd())
    .filter((line) => line !== "")
    .slice(-TAIL.lines);
}

/** The log is on the machine's disk, so this wakes it. Waiting for more output does not keep it awake. */
export async function readServiceLogs(
  core: Core,
  caller: Caller,
  reference: string,
  request: { name: string; cursor: number; follow: boolean },
  signal: AbortSignal,
): Promise<AsyncIterable<ServiceLogChunk>> {
  const machine = await findMachine(core, caller, reference, "read");
  await findDefinition(core.db, machine, request.name);
  using held = new DisposableStack();
  const guest = await held.use(await visit(core, caller, machine)).guest();
  if (!request.follow) return disposingAfter(guest.serviceLogs(request, signal), held.move());

  return (async function* following() {
    try {
      yield* guest.serviceLogs(request, signal);
    } catch (error) {
      // A follower comes back after an error, and would resume the machine that was just archived.
      const now = await lookUpMachine(core.db, machine.projectId, machine.id);
      if (!hasCode(error, "unavailable") || now?.desired === "running") throw error;
    }
  })();
}
