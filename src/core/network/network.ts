import type { ChangeNetwork, NetworkPolicy, NetworkReport } from "../../contract/api/network.ts";
import { fromJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { findMachine, operate } from "../machines/rows.ts";
import { recordDecisions } from "./decisions.ts";
import { denialsOf } from "./denials.ts";
import { commitNetwork } from "./enforce.ts";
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
    const plan = await planNetwork(core, caller, { ...row, env: fromJson(row.settings).env }, input);
    await commitNetwork(core, caller, row, plan);
    return presentPolicy(core, row.id);
  });
}
