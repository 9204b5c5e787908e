// Pausing, resuming and timeouts. Each takes the sandbox's turn, as its clock does, so that a new deadline is never
// overtaken by the old one.
import { BerthError, hasCode } from "../../contract/errors.ts";
import { TIERS } from "../../contract/tiers.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { destroy } from "../machines/delete.ts";
import { archiveMachine, restartMachine, resumeMachine, sleepMachine } from "../machines/lifecycle.ts";
import { updateMachine } from "../machines/update.ts";
import { timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { changeSandbox, findSandbox, isPaused, presentSandbox, type Sandbox, type SandboxRow } from "./rows.ts";

/** The least that a sandbox runs for when a request, and not `connect`, has woken it. */
const WOKEN_SECONDS = 300;

export const turnOf = (id: string): string => `sandbox:${id}`;
export const deadlineIn = (seconds: number): number => Date.now() + seconds * 1000;

/** Any door, or a reboot of the host, can put the machine away or bring it back. This takes note of that. */
async function catchUp(core: Core, row: SandboxRow): Promise<SandboxRow> {
  if (isPaused(row) === (row.pausedAt !== null)) return row;
  if (isPaused(row)) return changeSandbox(core, row, { pausedAt: Date.now() });
  const endAt = deadlineIn(Math.max(row.timeout, WOKEN_SECONDS));
  return changeSandbox(core, row, { pausedAt: null, pausesAgain: 1, endAt });
}

export async function inTurn<T>(
  core: Core,
  caller: Caller,
  id: string,
  work: (row: SandboxRow) => Promise<T>,
): Promise<T> {
  await findSandbox(core, caller, id, "operate");
  return core.turns.take(turnOf(id), async () => {
    const result = await work(await catchUp(core, await findSandbox(core, caller, id, "operate")));
    await core.store.flush();
    return result;
  });
}

/** Memory goes to disk on a tier that can save it. Elsewhere, or if the save fails, the machine is frozen. */
export async function putAway(core: Core, by: Caller, row: SandboxRow, { memory }: { memory: boolean }): Promise<void> {
  if (!memory || row.state === "failed") await archiveMachine(core, by, row.id, {});
  else if (!TIERS[row.isolation].live || row.mounts !== null) await sleepMachine(core, by, row.id);
  else {
    await archiveMachine(core, by, row.id, { live: true }).catch((err: unknown) => {
      if (hasCode(err, "not_found")) throw err;
      core.log.warn({ err, machine: row.id }, "cannot save a sandbox's memory; freezing it instead");
      return sleepMachine(core, by, row.id);
    });
  }
  await changeSandbox(core, row, { pausedAt: Date.now() });
}

/** False if it was paused already. */
export function pauseSandbox(core: Core, caller: Caller, id: string, options: { memory: boolean }): Promise<boolean> {
  return inTurn(core, caller, id, async (row) => {
    if (!isPaused(row)) await putAway(core, caller, row, options);
    return !isPaused(row);
  });
}

async function setDeadline(core: Core, by: Caller, row: SandboxRow, endAt: number): Promise<SandboxRow> {
  if (endAt === row.endAt) return row;
  await record(core.db, by, { kind: "machine.updated", machineId: row.id, data: { timeoutAt: timeOf(endAt) } });
  return changeSandbox(core, row, { endAt });
}

export interface Connection {
  timeout: number;
  /** False boots a paused sandbox afresh. */
  memory: boolean;
  /** For a sandbox that is paused. */
  size: { cpus?: number | undefined; memory?: number | undefined };
}

/** Resumes it if need be. A running sandbox's time is extended, and never cut. */
export async function connectSandbox(
  core: Core,
  caller: Caller,
  id: string,
  input: Connection,
): Promise<{ sandbox: Sandbox; resumed: boolean }> {
  const found = await findSandbox(core, caller, id, "read");
  if (caller.scope === "read" && !isPaused(found)) return { sandbox: presentSandbox(found), resumed: false };

  return inTurn(core, caller, id, async (row) => {
    const resumed = isPaused(row);
    if (resumed && (input.size.cpus ?? input.size.memory)) await updateMachine(core, caller, id, input.size);
    if (resumed || row.state === "failed") await (input.memory ? resumeMachine : restartMachine)(core, caller, id);
    const endAt = Math.max(deadlineIn(input.timeout), resumed ? 0 : row.endAt);
    const extended = await setDeadline(core, caller, row, endAt);
    return {
      sandbox: presentSandbox(await changeSandbox(core, extended, { pausedAt: null, pausesAgain: 0 })),
      resumed,
    };
  });
}

/** With `atLeast`, a later deadline stays. */
export function setSandboxTimeout(
  core: Core,
  caller: Caller,
  id: string,
  { timeout, atLeast }: { timeout: number; atLeast?: boolean },
): Promise<void> {
  return inTurn(core, caller, id, async (row) => {
    if (isPaused(row)) {
      throw new BerthError("not_found", `sandbox "${id}" is paused, so it has no timeout`, {
        hint: "connect() resumes it, with a new timeout",
      });
    }
    await setDeadline(core, caller, row, Math.max(deadlineIn(timeout), atLeast ? row.endAt : 0));
  });
}

export function setPausedRetention(core: Core, caller: Caller, id: string, seconds: number | null): Promise<void> {
  return inTurn(core, caller, id, async (row) => {
    await changeSandbox(core, row, { pausedRetention: seconds });
    await record(core.db, caller, { kind: "machine.updated", machineId: id, data: { pausedRetention: seconds } });
  });
}

export async function killSandbox(core: Core, caller: Caller, id: string): Promise<void> {
  await destroy(core, caller, await findSandbox(core, caller, id, "operate"));
}
