import { hash } from "node:crypto";
import { NETWORK_LIMITS, SecretName } from "../../contract/api/network.ts";
import type { Secret, SetSecret } from "../../contract/api/secrets.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { parseRule } from "../../contract/network/rule.ts";
import { parseInput } from "../../contract/parse.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { type Caller, requireScope } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { newId } from "../ids.ts";
import { liveMachines, type MachineRow } from "../machines/rows.ts";
import { enforceOnAll } from "../network/enforce.ts";
import { checkPresets } from "../network/policy.ts";
import { readPage, timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { rememberSecrets } from "../timeline/secrets.ts";
import { syncBucketKeys } from "../volumes/buckets.ts";
import { lookUpSecret, noSuchSecret } from "./rows.ts";
import { openValues, type SecretRow, sealValue } from "./values.ts";

function holdersOf(db: Database, secretId: string): Promise<MachineRow[]> {
  const granted = db.selectFrom("grants").select("machineId").where("secretId", "=", secretId);
  return liveMachines(db).where("id", "in", granted).orderBy("seq").execute();
}

async function present(core: Core, rows: SecretRow[]): Promise<Secret[]> {
  const secrets: Secret[] = [];
  for (const { id, name, placeholder, problem, ...row } of await openValues(core, rows)) {
    secrets.push({
      id,
      name,
      hosts: fromJson(row.hosts),
      placeholder,
      machines: (await holdersOf(core.db, id)).map((machine) => machine.name),
      problem: problem?.message ?? null,
      createdAt: timeOf(row.createdAt),
      updatedAt: timeOf(row.updatedAt),
    });
  }
  return secrets;
}

/** A machine could read a secret by sending it to any host that a stranger can own. */
function refuseLooseBinding(text: string): void {
  const rule = parseRule(text);
  if (rule.kind !== "rule") return;
  const { host } = rule;
  const isLoose = typeof host === "string" ? host.includes("*") && !/\.[^.*]+\.[^.*]+$/.test(host) : host[1] < 8;
  if (!isLoose) return;
  throw new BerthError("invalid_argument", `a secret cannot be bound to ${text}, which covers anybody's hosts`, {
    hint: "name the host, or the subdomains of one domain: *.example.test",
    field: "hosts",
  });
}

async function checkRoom(core: Core, projectId: string): Promise<void> {
  const { count } = await core.db
    .selectFrom("secrets")
    .select(({ fn }) => fn.countAll<number>().as("count"))
    .where("projectId", "=", projectId)
    .executeTakeFirstOrThrow();
  if (count < NETWORK_LIMITS.secretsPerProject) return;
  throw new BerthError("conflict", `a project can have at most ${NETWORK_LIMITS.secretsPerProject} secrets`, {
    hint: "delete one with `berth secret rm`",
  });
}

async function store(core: Core, caller: Caller, name: string, input: SetSecret): Promise<SecretRow> {
  const { projectId } = caller;
  const before = await lookUpSecret(core.db, projectId, name);
  const hosts = input.hosts ?? (before ? fromJson(before.hosts) : []);
  if (hosts.length === 0) {
    throw new BerthError("invalid_argument", `secret ${name} needs a host that it may be sent to`, {
      hint: `berth secret set ${name} --host api.example.test`,
      field: "hosts",
    });
  }
  if (!before) await checkRoom(core, projectId);
  const binding = { id: before?.id ?? newId("secret"), projectId, hosts: toJson(hosts) };
  const changes = { hosts: binding.hosts, ...(await sealValue(core, binding, input.value)), updatedAt: Date.now() };
  // Of the name alone, so that a copy on some disk works again if the secret is deleted and set anew.
  const placeholder = `berth_placeholder_${hash("sha256", `${projectId} ${name}`).slice(0, 32)}`;
  return core.db.transaction().execute(async (db) => {
    await record(db, caller, { kind: before ? "secret.rotated" : "secret.created", data: { name, hosts } });
    return db
      .insertInto("secrets")
      .values({ ...binding, ...changes, name, placeholder, createdAt: changes.updatedAt })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(changes))
      .returningAll()
      .executeTakeFirstOrThrow();
  });
}

/** Hosts change only together with the value, so nobody can point a value that they do not know at a host of theirs. */
export async function setSecret(core: Core, caller: Caller, name: string, input: SetSecret): Promise<Secret> {
  requireScope(caller, "operate");
  parseInput(SecretName, name, { subject: "a secret's name", hint: "choose a name such as GITHUB_TOKEN" });
  for (const rule of input.hosts ?? []) refuseLooseBinding(rule);
  await checkPresets(core, input.hosts ?? []);
  await rememberSecrets(core, caller.projectId);
  const row = await core.turns.take("vault", () => store(core, caller, name, input));
  await enforceOnAll(core, await holdersOf(core.db, row.id));
  await syncBucketKeys(core, { projectId: caller.projectId, secret: name });
  const [secret] = await present(core, [row]);
  if (!secret) throw noSuchSecret(name);
  return secret;
}

export async function listSecrets(core: Core, caller: Caller, query: PageQuery): Promise<Page<Secret>> {
  const rows = core.db.selectFrom("secrets").selectAll().where("projectId", "=", caller.projectId);
  const { items, nextCursor } = await readPage(rows, query);
  return { items: await present(core, items), nextCursor };
}

export async function deleteSecret(core: Core, caller: Caller, name: string): Promise<void> {
  requireScope(caller, "operate");
  const remove = async (db: Database): Promise<MachineRow[]> => {
    const secret = await lookUpSecret(db, caller.projectId, name);
    if (!secret) throw noSuchSecret(name);
    const holders = await holdersOf(db, secret.id);
    await db.deleteFrom("secrets").where("id", "=", secret.id).execute();
    await record(db, caller, { kind: "secret.deleted", data: { name } });
    for (const { id } of holders) await record(db, caller, { kind: "secret.revoked", machineId: id, data: { name } });
    return holders;
  };
  await rememberSecrets(core, caller.projectId);
  await enforceOnAll(core, await core.turns.take("vault", () => core.db.transaction().execute(remove)));
  await syncBucketKeys(core, { projectId: caller.projectId, secret: name });
}
