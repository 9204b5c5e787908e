import { BerthError } from "../../contract/errors.ts";
import type { Database } from "../../store/store.ts";
import type { SecretRow } from "./values.ts";

export function noSuchSecret(name: string): BerthError {
  return new BerthError("not_found", `there is no secret ${JSON.stringify(name.slice(0, 128))}`, {
    hint: "`berth secret ls` lists them, and `berth secret set NAME --host RULE` makes one",
  });
}

export function lookUpSecret(db: Database, projectId: string, name: string): Promise<SecretRow | undefined> {
  return db
    .selectFrom("secrets")
    .selectAll()
    .where("projectId", "=", projectId)
    .where("name", "=", name)
    .executeTakeFirst();
}

export function grantsOf(db: Database, machineId: string): Promise<(SecretRow & { variable: string })[]> {
  return db
    .selectFrom("grants")
    .innerJoin("secrets", "secrets.id", "grants.secretId")
    .selectAll("secrets")
    .select("variable")
    .where("machineId", "=", machineId)
    .orderBy("variable")
    .execute();
}
