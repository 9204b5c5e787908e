// What a door holds while it carries one connection to a port.
import type { Duplex } from "node:stream";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { noteVisit } from "../timeline/visits.ts";
import { dialPatiently, isStartingUp } from "./dial.ts";
import type { PassTerms } from "./open-passes.ts";
import { type Traffic, trafficOf } from "./traffic.ts";

export interface Pass extends Traffic, Disposable {
  port: number;
  /** Fires when access ends. The door then closes the connection. */
  withdrawn: AbortSignal;
  /** Wakes the machine and waits for the port. The open connection does not by itself keep the machine awake. */
  dial(signal: AbortSignal): Promise<Duplex>;
  /** Whether the machine booted so lately that its programs may not be up yet. */
  isStartingUp(): Promise<boolean>;
  /** The machine is not idle until this is disposed. */
  keepAwake(): Disposable;
}

/** The caller is already authorised for this port of `machine`. */
export function issuePass(core: Core, caller: Caller, machine: MachineRow, terms: Omit<PassTerms, "machineId">): Pass {
  if (terms.kind === "preview") noteVisit(core, caller, machine.id, terms.port);
  const open = core.passes.open({ ...terms, machineId: machine.id });
  return {
    ...trafficOf(core, caller, machine),
    port: terms.port,
    withdrawn: open.withdrawn,
    dial: (signal) => dialPatiently(core, caller, machine, terms.port, signal),
    isStartingUp: () => isStartingUp(core, machine),
    keepAwake: () => core.activity.use(machine.id),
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
