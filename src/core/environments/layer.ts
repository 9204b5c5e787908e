// An environment's network rules are not copied into its machines. They are read beside each machine's own whenever a
// policy is worked out, so a change reaches them all, and neither set can lose a rule to the other.

import type { ChangeNetwork } from "../../contract/api/network.ts";
import type { EnvironmentSettings } from "../../contract/api/recipes.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Rules } from "../network/policy.ts";
import { mergeWriteRules } from "../network/write-rules.ts";

export interface Layer {
  name: string;
  net: EnvironmentSettings["net"];
  allow: string[];
  deny: string[];
  writes: Rules["writes"];
  writeRules: Rules["writeRules"];
}

export async function layerOf(db: Database, machineId: string): Promise<Layer | undefined> {
  const row = await db
    .selectFrom("machines")
    .innerJoin("environments", (join) =>
      join.onRef("environments.projectId", "=", "machines.projectId").onRef("environments.name", "=", "environment"),
    )
    .select(["environments.name", "environments.settings"])
    .where("machines.id", "=", machineId)
    .executeTakeFirst();
  if (!row) return undefined;
  const { net, allow = [], deny = [], writes = null, writeRules = [] } = fromJson(row.settings);
  return { name: row.name, net, allow, deny, writes, writeRules };
}

/**
 * A mode that was chosen for the machine wins over the environment's, and that over one that a first rule implied.
 * Each of the machine's own settings for writes wins too, or `approve --always` would do nothing.
 */
export function withLayer<Own extends Rules>(own: Own, layer: Omit<Layer, "name"> | undefined): Own {
  if (!layer) return own;
  const [allow, deny] = [[...new Set([...layer.allow, ...own.allow])], [...new Set([...layer.deny, ...own.deny])]];
  const writes = own.writes ?? layer.writes;
  const writeRules = mergeWriteRules(layer.writeRules, own.writeRules);
  const implied = allow.length + deny.length + writeRules.length > 0 || writes ? "allowlist" : undefined;
  return { ...own, mode: own.chosenMode ?? layer.net ?? own.mode ?? implied, allow, deny, writes, writeRules };
}

/** A rule that the machine has only from its environment is not the machine's to remove. */
export async function refuseRemovingLayer(
  db: Database,
  machine: { id: string; name: string },
  own: Rules,
  { remove = [], writes }: ChangeNetwork,
): Promise<void> {
  const layer = remove.length > 0 || writes === null ? await layerOf(db, machine.id) : undefined;
  if (layer?.writes && writes === null && own.writes === null) {
    throw new BerthError(
      "conflict",
      `machine "${machine.name}" has \`writes: ${layer.writes}\` from environment "${layer.name}"`,
      {
        hint: `take it out of the recipe and run \`berth env build\`, or give this machine another mode, such as pass`,
        field: "writes",
      },
    );
  }
  const has = ({ allow, deny, writeRules }: Layer | Rules, rule: string) =>
    allow.includes(rule) || deny.includes(rule) || writeRules.some((each) => each.rule === rule);
  const rule = layer && remove.find((each) => has(layer, each) && !has(own, each));
  if (!rule) return;
  throw new BerthError(
    "conflict",
    `machine "${machine.name}" has the rule ${JSON.stringify(rule)} from environment "${layer.name}"`,
    {
      hint: `take it out of the recipe and run \`berth env build\`; \`berth net deny\` forbids something for one machine`,
      field: "remove",
    },
  );
}

/** For a fork. */
export async function inheritEnvironment(db: Database, parentId: string, machineId: string): Promise<void> {
  const environment = db.selectFrom("machines").select("environment").where("id", "=", parentId);
  await db.updateTable("machines").set({ environment }).where("id", "=", machineId).execute();
}
