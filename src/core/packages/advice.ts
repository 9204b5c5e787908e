import type { Manager } from "../../contract/packages.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { recordDecisions } from "../network/decisions.ts";
import { denialsOf } from "../network/denials.ts";
import { rulesInForce } from "../network/policy.ts";

const WITHOUT: Record<Manager, string> = {
  apt: "use an image that is made from Debian or Ubuntu",
  pip: "list apt:python3-pip too, or use an image that has pip",
  npm: "list apt:npm too, or use an image that has npm",
};

/** Gives the way out of a failed install. A package manager that the gateway turned away rarely says so itself. */
export async function adviser(
  core: Core,
  machine: MachineRow,
  install: { commandId: string; since: number },
): Promise<(manager: Manager, cause: string) => string> {
  await recordDecisions(core);
  const { mode, allow } = await rulesInForce(core.db, machine.id);
  const denial = (await denialsOf(core.db, machine.id)).find(({ at }) => Date.parse(at) >= install.since);
  const log = `\`berth logs ${install.commandId}\` shows the installer's output`;

  return (manager, cause) => {
    if (cause === `the machine has no ${manager}`) return WITHOUT[manager];
    if (!denial) return `check the name and the version; ${log}`;
    if (mode === "closed")
      return `the machine's network is closed: \`berth net mode ${machine.name} allowlist\`, with @${manager} allowed`;
    if (mode === "open" || allow.includes(`@${manager}`)) return `${denial.target} was denied (${denial.hint}); ${log}`;
    return `no rule lets the machine reach ${denial.target}: \`berth net allow ${machine.name} @${manager}\`, or create it with --allow @${manager}`;
  };
}
