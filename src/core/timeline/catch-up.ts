import { within } from "../../lib/waiting.ts";
import type { Core } from "../core.ts";
import { recordOwnDecisions } from "../network/decisions.ts";
import { topic } from "../servers/peers.ts";
import { observe } from "./observe.ts";
import { claimLook, noteReports } from "./pace.ts";
import { reportDropped } from "./rationed.ts";
import type { Scope } from "./scope.ts";

/** A large disk's changes come later. */
const PATIENCE_MS = 3000;
const CATCH_UP = topic<string[]>("catch-up");

async function machinesOf({ db }: Core, { view, id }: Scope): Promise<string[]> {
  if (view !== "task") return view === "machine" ? [id] : [];
  return (await db.selectFrom("machines").select("id").where("taskId", "=", id).execute()).map((row) => row.id);
}

/** A look is due on the server that looks after the machine, or on one through which a command ran. */
async function catchUpHere(core: Core, machines: string[]): Promise<void> {
  await noteReports(core);
  const looks = machines.map((id) =>
    claimLook(core, id) ? observe(core, id) : core.turns.take(`observe:${id}`, async () => undefined),
  );
  await Promise.all([recordOwnDecisions(core), ...looks]);
}

export function shareCatchingUp(core: Core): void {
  core.peers.on(CATCH_UP, (machines) => catchUpHere(core, machines));
}

/** Records what is still on its way to a machine's or a task's timeline, so that a reader finds what it has just done. */
export async function catchUp(core: Core, scope: Scope): Promise<void> {
  const machines = await machinesOf(core, scope);
  if (machines.length === 0) return;
  await within(Promise.all([catchUpHere(core, machines), core.peers.ask(CATCH_UP, machines)]), PATIENCE_MS);
  for (const id of machines) await reportDropped(core, id);
}
