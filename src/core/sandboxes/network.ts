import { fromJson, toJson } from "../../store/json.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { changeNetwork } from "../network/network.ts";
import { rulesOf } from "../network/policy.ts";
import { inTurn } from "./lifecycle.ts";
import { grantWish, openNetworkRefused } from "./network-wish.ts";
import { changeSandbox, findSandbox, type NetworkWish } from "./rows.ts";

export async function hasOpenNetwork(core: Core, caller: Caller, id: string): Promise<boolean> {
  return (await rulesOf(core.db, (await findSandbox(core, caller, id, "read")).id)).mode === "open";
}

export function replaceSandboxNetwork(core: Core, caller: Caller, id: string, wish: NetworkWish): Promise<void> {
  return inTurn(core, caller, id, async (row) => {
    // At creation this may be a client's default. Here somebody chose it.
    if (wish.internet && !core.settings.e2b.openNetwork) throw openNetworkRefused();
    const before = fromJson(row.network);
    const granted = grantWish(wish, core.settings.e2b, before.ceiling);
    const rules = [...granted.allow, ...granted.deny];
    const { allow, deny } = await rulesOf(core.db, id);
    const remove = before.rules.filter((rule) => allow.includes(rule) || deny.includes(rule));
    // Noted first, so that after a crash the next wish still removes whichever set is in force.
    await changeSandbox(core, row, { network: toJson({ ...before, rules: [...new Set([...remove, ...rules])] }) });
    await changeNetwork(core, caller, id, { ...granted, remove });
    await changeSandbox(core, row, { network: toJson({ ...before, wish, rules }) });
  });
}
