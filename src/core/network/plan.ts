// A change of network is checked whole, and only then written, so that a bad part of it changes nothing.

import { type ChangeNetwork, NETWORK_LIMITS } from "../../contract/api/network.ts";
import { BerthError } from "../../contract/errors.ts";
import { toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { refuseRemovingLayer } from "../environments/layer.ts";
import { record } from "../timeline/record.ts";
import { grantsOf, lookUpSecret, noSuchSecret } from "../vault/rows.ts";
import { openValues, type SecretRow } from "../vault/values.ts";
import { checkPresets, type Rules, rulesOf } from "./policy.ts";
import { mergeWriteRules } from "./write-rules.ts";

/** A machine, which may not exist yet. */
export interface Subject {
  id: string;
  name: string;
  /** Its own variables, which would hide a placeholder. */
  env: Record<string, string>;
}

export interface NetworkPlan {
  change: ChangeNetwork;
  rules: Rules;
  granted: { variable: string; secret: Pick<SecretRow, "id" | "name"> }[];
  revoked: Pick<SecretRow, "id" | "name">[];
}

/** With a placeholder in one of these, programs would not start, or would trust no certificate. */
const NEEDED_VARIABLE =
  /^(PATH|HOME|SHELL|LD_PRELOAD|SSL_CERT_FILE|REQUESTS_CA_BUNDLE|PIP_CERT|NODE_EXTRA_CA_CERTS|NPM_CONFIG_GLOBALCONFIG)$/;

function tooMany(what: string, most: number, hint: string): BerthError {
  return new BerthError("invalid_argument", `a machine can have at most ${most} ${what}`, { hint });
}

function nextRules(machine: Subject, before: Rules, change: ChangeNetwork): Rules {
  const removed = new Set(change.remove);
  const unknown = change.remove?.find(
    (rule) =>
      !before.allow.includes(rule) &&
      !before.deny.includes(rule) &&
      !before.writeRules.some((each) => each.rule === rule),
  );
  if (unknown !== undefined) {
    throw new BerthError("not_found", `machine "${machine.name}" has no rule ${JSON.stringify(unknown)}`, {
      hint: `\`berth net show ${machine.name}\` lists its rules, and \`berth net deny\` forbids a part of one`,
      field: "remove",
    });
  }
  const next = (list: "allow" | "deny") => [
    ...new Set([...before[list].filter((rule) => !removed.has(rule)), ...(change[list] ?? [])]),
  ];
  const [allow, deny] = [next("allow"), next("deny")];
  const writeRules = mergeWriteRules(
    before.writeRules.filter(({ rule }) => !removed.has(rule)),
    change.writeRules ?? [],
  );
  if (Math.max(allow.length + deny.length, writeRules.length) > NETWORK_LIMITS.rulesPerMachine) {
    throw tooMany("rules", NETWORK_LIMITS.rulesPerMachine, "cover several hosts with a wildcard, or remove some rules");
  }
  const adds =
    [change.allow, change.deny, change.secrets, change.writeRules].some((list) => list?.length) || change.writes;
  return {
    mode: change.net ?? before.mode ?? (adds ? "allowlist" : undefined),
    chosenMode: change.net ?? before.chosenMode,
    allow,
    deny,
    writes: change.writes === undefined ? before.writes : change.writes,
    writeRules,
  };
}

async function nextGrants(core: Core, caller: Caller, machine: Subject, change: ChangeNetwork) {
  async function find(name: string): Promise<SecretRow> {
    const secret = await lookUpSecret(core.db, caller.projectId, name);
    if (!secret) throw noSuchSecret(name);
    return secret;
  }
  const before = await grantsOf(core.db, machine.id);
  const leaving = await Promise.all([...new Set(change.revoke)].map(find));
  const revoked = leaving.filter(({ id }) => before.some((grant) => grant.id === id));
  const held = new Map(
    before.filter(({ name }) => !change.revoke?.includes(name)).map(({ variable, name }) => [variable, name]),
  );
  const granted: NetworkPlan["granted"] = [];
  for (const request of change.secrets ?? []) {
    const [variable = request, name = request] = request.split("=");
    const secret = await find(name);
    const problem = (await openValues(core, [secret]))[0]?.problem;
    if (problem) throw problem;
    if (held.get(variable) === name) continue;
    if (NEEDED_VARIABLE.test(variable)) {
      throw new BerthError("invalid_argument", `a machine needs ${variable}, so it cannot hold a secret`, {
        hint: `choose another variable: OTHER=${name}`,
        field: "secrets",
      });
    }
    if (held.has(variable) || Object.hasOwn(machine.env, variable)) {
      const holder = held.has(variable) ? `the secret ${held.get(variable)}` : "a value that was set with -e";
      throw new BerthError("conflict", `in machine "${machine.name}", ${variable} already holds ${holder}`, {
        hint: `take that away first, or choose another variable: OTHER=${name}`,
        field: "secrets",
      });
    }
    held.set(variable, name);
    granted.push({ variable, secret });
  }
  if (held.size > NETWORK_LIMITS.grantsPerMachine) {
    throw tooMany("secrets", NETWORK_LIMITS.grantsPerMachine, `berth secret revoke ${machine.name} NAME`);
  }
  return { granted, revoked };
}

/** Nothing if `input`, which may hold other fields too, says nothing of the network. The caller holds the machine's turn. */
export async function planNetwork(
  core: Core,
  caller: Caller,
  machine: Subject,
  input: ChangeNetwork,
): Promise<NetworkPlan | undefined> {
  const { net, allow, deny, remove, secrets, revoke, writes, writeRules } = input;
  const change = { net, allow, deny, remove, secrets, revoke, writes, writeRules };
  if (Object.values(change).every((part) => part === undefined)) return undefined;
  await checkPresets(core, [...(allow ?? []), ...(deny ?? []), ...(writeRules ?? []).map(({ rule }) => rule)]);
  const before = await rulesOf(core.db, machine.id);
  await refuseRemovingLayer(core.db, machine, before, change);
  const rules = nextRules(machine, before, change);
  return { change, rules, ...(await nextGrants(core, caller, machine, change)) };
}

/** `db` is a transaction. */
export async function saveNetwork(db: Database, by: Caller, machineId: string, plan?: NetworkPlan): Promise<void> {
  if (!plan?.rules.mode) return;
  const columns = {
    mode: plan.rules.mode,
    chosenMode: plan.rules.chosenMode ?? null,
    allow: toJson(plan.rules.allow),
    deny: toJson(plan.rules.deny),
    writes: plan.rules.writes,
    writeRules: toJson(plan.rules.writeRules),
  };
  await db
    .insertInto("networks")
    .values({ machineId, ...columns })
    .onConflict((conflict) => conflict.column("machineId").doUpdateSet(columns))
    .execute();
  const { net, allow, deny, remove, writes, writeRules } = plan.change;
  if ((net ?? allow ?? deny ?? remove ?? writeRules) || writes !== undefined) {
    await record(db, by, {
      kind: "network.changed",
      machineId,
      data: { mode: columns.mode, allow, deny, remove, writes, writeRules },
    });
  }
  for (const { id, name } of plan.revoked) {
    await db.deleteFrom("grants").where("machineId", "=", machineId).where("secretId", "=", id).execute();
    await record(db, by, { kind: "secret.revoked", machineId, data: { name } });
  }
  for (const { variable, secret } of plan.granted) {
    // It may have been deleted since the plan was made.
    if ((await lookUpSecret(db, by.projectId, secret.name))?.id !== secret.id) throw noSuchSecret(secret.name);
    await db.insertInto("grants").values({ machineId, variable, secretId: secret.id }).execute();
    await record(db, by, { kind: "secret.granted", machineId, data: { name: secret.name, variable } });
  }
}
