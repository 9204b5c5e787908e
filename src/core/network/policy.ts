// What a machine may reach, as the database has it.

import type { NetworkPolicy } from "../../contract/api/network.ts";
import type { NetworkMode, Policy, WriteMode, WriteRule } from "../../contract/network/policy.ts";
import { DEFAULT_WINDOW_SECONDS } from "../../contract/network/writes.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Core } from "../core.ts";
import { inheritEnvironment, layerOf, withLayer } from "../environments/layer.ts";
import type { MachineRow } from "../machines/rows.ts";
import { grantsOf } from "../vault/rows.ts";
import { openValues } from "../vault/values.ts";

export interface Rules {
  /** Absent while the machine is closed only by default. It then has no rule and no secret. */
  mode: NetworkMode | undefined;
  /** Set if somebody chose the mode, which then wins over its environment's. */
  chosenMode?: NetworkMode | null | undefined;
  allow: string[];
  deny: string[];
  writes: WriteMode | null;
  writeRules: WriteRule[];
}

export async function rulesOf(db: Database, machineId: string): Promise<Rules> {
  const row = await db.selectFrom("networks").selectAll().where("machineId", "=", machineId).executeTakeFirst();
  return {
    mode: row?.mode,
    chosenMode: row?.chosenMode,
    allow: row ? fromJson(row.allow) : [],
    deny: row ? fromJson(row.deny) : [],
    writes: row?.writes ?? null,
    writeRules: row ? fromJson(row.writeRules) : [],
  };
}

/** Its own, over those of its environment. */
export async function rulesInForce(db: Database, machineId: string): Promise<Rules> {
  return withLayer(await rulesOf(db, machineId), await layerOf(db, machineId));
}

/** A fork that was kept runs its work again to get the answers, and must not send those writes a second time. */
async function originsToCollectFrom(db: Database, { id, standing }: MachineRow): Promise<string[]> {
  if (standing !== "kept") return [];
  const rows = await db
    .selectFrom("effects")
    .select("origin")
    .distinct()
    .where((where) => where.and({ machineId: id, hold: "speculative", state: "sent" }))
    .where("updatedAt", ">", Date.now() - DEFAULT_WINDOW_SECONDS * 1000)
    .execute();
  return rows.map(({ origin }) => origin);
}

/** For the host. It holds values, so it is never logged or stored. A secret that cannot be opened goes nowhere. */
export async function policyOf(core: Core, machine: MachineRow): Promise<Policy> {
  const { mode, allow, deny, ...own } = await rulesInForce(core.db, machine.id);
  const grants = await openValues(core, await grantsOf(core.db, machine.id));
  const secrets = grants.map(({ name, variable, placeholder, hosts, value = "", problem }) => {
    if (problem) core.log.warn({ machine: machine.id, secret: name, hint: problem.hint }, problem.message);
    return { name, variable, placeholder, value, rules: problem ? [] : fromJson(hosts) };
  });
  const writes = {
    mode: own.writes ?? undefined,
    rules: own.writeRules,
    speculative: machine.speculative === 1,
    recorded: await originsToCollectFrom(core.db, machine),
  };
  // An empty allowlist lets nothing out either, and its denials name the one command that is needed.
  return { machineName: machine.name, mode: mode ?? "allowlist", allow, deny, secrets, writes };
}

export async function presentPolicy(core: Core, machineId: string): Promise<NetworkPolicy> {
  const layer = await layerOf(core.db, machineId);
  const { mode = "closed", allow, deny, writes, writeRules } = withLayer(await rulesOf(core.db, machineId), layer);
  const grants = await openValues(core, await grantsOf(core.db, machineId));
  const secrets = grants.map(({ name, variable, placeholder, hosts, problem }) => ({
    name,
    variable,
    placeholder,
    hosts: fromJson(hosts),
    problem: problem?.message ?? null,
  }));
  const environment = layer && {
    name: layer.name,
    allow: layer.allow,
    deny: layer.deny,
    writes: layer.writes,
    writeRules: layer.writeRules,
  };
  return { mode, allow, deny, secrets, writes, writeRules, environment };
}

/** For a fork. It reads the parent as it is in this transaction, so that what was just revoked is not passed on. */
export async function inheritNetwork(db: Database, parentId: string, machineId: string): Promise<void> {
  await inheritEnvironment(db, parentId, machineId);
  for (const table of ["networks", "grants"] as const) {
    const rows = await db.selectFrom(table).selectAll().where("machineId", "=", parentId).execute();
    for (const row of rows)
      await db
        .insertInto(table)
        .values({ ...row, machineId })
        .execute();
  }
}

/** A preset that stands for nothing on this host is refused when it is asked for. */
export async function checkPresets(core: Core, rules: string[]): Promise<void> {
  await Promise.all(rules.filter((rule) => rule.startsWith("@")).map((rule) => core.host.network.expandPreset(rule)));
}
