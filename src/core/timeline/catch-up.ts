import type { Core } from "../core.ts";
import { recordDecisions } from "../network/decisions.ts";
import { reportDropped } from "./rationed.ts";
import type { Scope } from "./scope.ts";

/** Records what is still on its way, so that a reader finds what it has just done. */
export async function catchUp(core: Core, { view, id }: Scope): Promise<void> {
  await recordDecisions(core);
  if (view === "machine") await reportDropped(core, id);
}
