import type { AgentName } from "../../contract/api/agents.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../core.ts";
import type { MachineRow } from "../machines/rows.ts";
import { presentPolicy, rulesInForce } from "../network/policy.ts";
import { AGENTS } from "./catalogue.ts";

/** The placeholder in each variable that a grant has given the machine. */
export async function placeholdersOf(core: Core, machine: MachineRow): Promise<Record<string, string>> {
  const { secrets } = await presentPolicy(core, machine.id);
  return Object.fromEntries(secrets.map(({ variable, placeholder }) => [variable, placeholder]));
}

/** Without this, the agent would open a login page that leads nowhere, or retry in silence. */
export async function requireKey(
  core: Core,
  machine: MachineRow,
  name: AgentName,
  env: Record<string, string>,
): Promise<void> {
  const { keys, accepts } = AGENTS[name];
  if (Object.entries(env).some(([variable, value]) => value !== "" && accepts.test(variable))) {
    if ((await rulesInForce(core.db, machine.id)).mode !== "closed") return;
    throw new BerthError(
      "conflict",
      `${name} cannot reach its model: the network of machine "${machine.name}" is closed`,
      {
        hint: `berth net mode ${machine.name} allowlist`,
      },
    );
  }

  const stored = await core.db
    .selectFrom("secrets")
    .select("name")
    .where("projectId", "=", machine.projectId)
    .where(
      "name",
      "in",
      keys.map((key) => key.variable),
    )
    .execute();
  const ready = keys.find((key) => stored.some((secret) => secret.name === key.variable));
  const { variable, host } = ready ?? keys[0];
  const commands = [
    ...(ready ? [] : [`berth secret set ${variable} --host ${host}`]),
    `berth secret grant ${machine.name} ${variable}`,
  ];
  throw new BerthError(
    "conflict",
    `machine "${machine.name}" has no key for ${name}; give it one, or pass --own-login`,
    {
      hint: commands.join(" && "),
    },
  );
}
