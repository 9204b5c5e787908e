import { within } from "../../lib/waiting.ts";
import type { Core } from "../core.ts";
import { recordDecisions } from "../network/decisions.ts";
import { observe } from "./observe.ts";
import { claimLook, noteReports } from "./pace.ts";
import { reportDropped } from "./rationed.ts";
import type { Scope } from "./scope.ts";

/** A large disk's changes come later. */
const PATIENCE_MS = 3000;

async function machinesOf({ db }: Core, { view, id }: Scope): Promise<string[]> {
  if (view !== "task") return view === "machine" ? [id] : [];
  return (await db.selectFrom("machines").select("id").where("taskId", "=", id).execute()).map((row) => row.id);
}

/** Records what is still on its way to a machine's or a task's timeline, so that a reader finds what it has just done. */
export async function catchUp(core: Core, scope: Scope): Promise<void> {
  const machines = await machinesOf(core, scope);
  if (machines.length === 0) return;
  await noteReports(core);
  const looks = machines.map((id) =>
    claimLook(core, id) ? observe(core, id) : core.turns.take(`observe:${id}`, async () => undefined),
  );
  await within(Promise.all([recordDecisions(core), ...looks]), PATIENCE_MS);
  for (const id of machines) await reportDropped(core, id);
}
