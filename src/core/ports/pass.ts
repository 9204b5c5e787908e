// What a door holds while it carries one connection to a port.
import type { Duplex } from "node:stream";
import { hasCode } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import { moveTo } from "../machines/lifecycle.ts";
import { lookUpMachine, type MachineRow, operate } from "../machines/rows.ts";
import { dialPatiently, isStartingUp } from "./dial.ts";
import type { PassTerms } from "./open-passes.ts";

/** However fast bytes arrive, the machine's state is looked at no more often than this. */
const LOOK_MS = 100;

export interface Pass extends Disposable {
  port: number;
  /** Fires when access ends. The door then closes the connection. */
  withdrawn: AbortSignal;
  /** Wakes the machine and waits for the port. The open connection does not by itself keep the machine awake. */
  dial(signal: AbortSignal): Promise<Duplex>;
  /** Whether the machine booted so lately that its programs may not be up yet. */
  isStartingUp(): Promise<boolean>;
  /** The machine is not idle until this is disposed. */
  keepAwake(): Disposable;
  /** Real bytes came out of the machine. */
  heard(): void;
  /** Somebody needs the machine to run: real bytes went in, or a slow reader is ready for more. */
  needed(): void;
}

/** Unlike a visit, this never starts a new boot: the connection that asks would not survive into it. */
async function wakeIfAsleep(core: Core, caller: Caller, machine: MachineRow): Promise<void> {
  // An operation under way may be the one that puts it to sleep.
  const busy = core.operations.busy(machine.id);
  if (!busy && (await lookUpMachine(core.db, machine.projectId, machine.id))?.desired !== "asleep") return;
  try {
    await operate(core, machine, async (row, signal) => {
      if (row.desired !== "asleep" || !fromJson(row.settings).autoResume) return;
      await moveTo(core, row, "running", { by: caller, signal });
    });
  } catch (error) {
    // It was deleted, or the server is stopping. Either ends the connection too.
    if (!hasCode(error, "not_found", "unavailable")) throw error;
  }
}

/** The caller is already authorised for this port of `machine`. */
export function issuePass(core: Core, caller: Caller, machine: MachineRow, terms: Omit<PassTerms, "machineId">): Pass {
  const open = core.passes.open({ ...terms, machineId: machine.id });
  let looking = false;
  let lookAgain = false;

  function look(): void {
    lookAgain = looking;
    if (looking) return;
    looking = true;
    const rest = (): void => {
      looking = false;
      if (lookAgain) look();
    };
    const woken = wakeIfAsleep(core, caller, machine).finally(() => setTimeout(rest, LOOK_MS).unref());
    inBackground(core, "wake a machine for a connection", woken);
  }

  return {
    port: terms.port,
    withdrawn: open.withdrawn,
    dial: (signal) => dialPatiently(core, caller, machine, terms.port, signal),
    isStartingUp: () => isStartingUp(core, machine),
    keepAwake: () => core.activity.use(machine.id),
    heard: () => core.activity.touch(machine.id),
    needed() {
      core.activity.touch(machine.id);
      look();
    },
    [Symbol.dispose]: () => open[Symbol.dispose](),
  };
}

/** Ends the connections whose link has expired or whose key is gone. */
export async function withdrawLapsedPasses(core: Core): Promise<void> {
  const passes = core.passes.all();
  const idsOf = (field: "grantId" | "keyId"): string[] => [
    ...new Set(passes.flatMap(({ terms }) => terms[field] ?? [])),
  ];
  if (passes.length === 0) return;
  const grants = await core.db
    .selectFrom("previewGrants")
    .select("id")
    .where("id", "in", idsOf("grantId"))
    .where((where) => where.or([where("expiresAt", "is", null), where("expiresAt", ">", Date.now())]))
    .execute();
  const keys = await core.db.selectFrom("apiKeys").select("id").where("id", "in", idsOf("keyId")).execute();
  const standing = new Set([...grants, ...keys].map(({ id }) => id));
  for (const pass of passes) {
    const basis = pass.terms.grantId ?? pass.terms.keyId;
    if (basis !== undefined && !standing.has(basis)) pass.withdraw();
  }
}
