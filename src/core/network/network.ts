import type { ChangeNetwork, NetworkPolicy, NetworkReport } from "../../contract/api/network.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import { earlierTryActed } from "../access/earlier-try.ts";
import type { Core } from "../core.ts";
import { findMachine, operate } from "../machines/rows.ts";
import { recordDecisions } from "./decisions.ts";
import { denialsOf } from "./denials.ts";
import { commitNetwork, enforce } from "./enforce.ts";
import { planNetwork } from "./plan.ts";
import { presentPolicy } from "./policy.ts";

export async function getNetwork(core: Core, caller: Caller, reference: string): Promise<NetworkReport> {
  const { id } = await findMachine(core, caller, reference, "read");
  await recordDecisions(core);
  return { ...(await presentPolicy(core, id)), denials: await denialsOf(core.db, id) };
}

/** It does not wake the machine. When it resolves, open connections that are now forbidden have been cut. */
export async function changeNetwork(
  core: Core,
  caller: Caller,
  reference: string,
  input: ChangeNetwork,
): Promise<NetworkPolicy> {
  return operate(core, await findMachine(core, caller, reference, "operate"), async (row) => {
    const subject = { ...row, env: fromJson(row.settings).env };
    if (await earlierTryActed(core.db, caller)) await enforce(core, row);
    else await commitNetwork(core, caller, row, await planNetwork(core, caller, subject, input));
    return presentPolicy(core, row.id);
  });
}
