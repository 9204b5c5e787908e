import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { MachineRow } from "../machines/rows.ts";
import { saveNetwork } from "../network/plan.ts";
import { rulesOf } from "../network/policy.ts";
import { record } from "../timeline/record.ts";
import { grantsOf, lookUpSecret } from "../vault/rows.ts";

/** `NAME`, or `VARIABLE=NAME`. */
export function readGrant(request: string): { variable: string; name: string } {
  const [variable = request, name = request] = request.split("=");
  return { variable, name };
}

function missingFrom(others: string[], requests: string[]): ReturnType<typeof readGrant>[] {
  const present = others.map(readGrant);
  return requests
    .map(readGrant)
    .filter(({ variable, name }) => !present.some((other) => other.variable === variable && other.name === name));
}

/**
 * A secret opens its hosts as a rule does, so a machine follows these too: it loses what the recipe has dropped, and
 * gains what the recipe has added, unless it has a use of its own for that variable. `db` is a transaction.
 */
export async function followGrants(
  db: Database,
  by: Caller,
  machine: MachineRow,
  { before = [], after = [] }: { before?: string[] | undefined; after?: string[] | undefined },
): Promise<void> {
  const machineId = machine.id;
  for (const { variable, name } of missingFrom(after, before)) {
    if (!(await grantsOf(db, machineId)).some((grant) => grant.variable === variable && grant.name === name)) continue;
    await db.deleteFrom("grants").where("machineId", "=", machineId).where("variable", "=", variable).execute();
    await record(db, by, { kind: "secret.revoked", machineId, data: { name } });
  }
  for (const { variable, name } of missingFrom(before, after)) {
    const taken = (await grantsOf(db, machineId)).some((grant) => grant.variable === variable);
    const secret = await lookUpSecret(db, machine.projectId, name);
    if (!secret || taken || Object.hasOwn(fromJson(machine.settings).env, variable)) continue;
    const own = await rulesOf(db, machineId);
    const rules = { ...own, mode: own.mode ?? "allowlist" };
    await saveNetwork(db, by, machineId, { change: {}, rules, granted: [{ variable, secret }], revoked: [] });
  }
}
