import { hash, randomBytes } from "node:crypto";
import type { ApiKey, CreateKey } from "../../contract/api/access.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { isUniqueViolation } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Core } from "../core.ts";
import { mapPage, readPage, timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { type Caller, idFor, requireOperator, requireScope } from "./caller.ts";
import { findProject } from "./projects.ts";

export function hashKey(key: string): string {
  return hash("sha256", key);
}

export const newKey = (prefix = "berth"): string => `${prefix}_${randomBytes(32).toString("hex")}`;

function present(row: Row<"apiKeys">, project: string): ApiKey {
  const { id, name, scope, prefix } = row;
  return { id, name, project, scope, operator: row.operator === 1, prefix, createdAt: timeOf(row.createdAt) };
}

export async function createKey(
  core: Core,
  caller: Caller,
  input: CreateKey,
  key = newKey(input.e2b ? "e2b" : "berth"),
): Promise<ApiKey & { key: string }> {
  requireScope(caller, "admin");
  if (input.operator) requireOperator(caller);
  const project = await findProject(core, caller, input.project ?? caller.projectId);
  const id = idFor(caller, "key");
  const name = input.name ?? id;
  const secret = { hash: hashKey(key), prefix: key.slice(0, 12) };
  try {
    const row = await core.db
      .insertInto("apiKeys")
      .values({
        id,
        name,
        projectId: project.id,
        scope: input.scope,
        operator: input.operator ? 1 : 0,
        createdAt: Date.now(),
        ...secret,
      })
      // A retry after a crash: nobody ever saw the first try's key.
      .onConflict((conflict) => conflict.column("id").doUpdateSet(secret))
      .returningAll()
      .executeTakeFirstOrThrow();
    await record(
      core.db,
      { ...caller, projectId: project.id },
      { kind: "key.created", data: { id, name, scope: input.scope } },
    );
    await core.store.flush();
    return { ...present(row, project.name), key };
  } catch (error) {
    if (!isUniqueViolation(error)) throw error;
    throw new BerthError("already_exists", `there is already a key named ${JSON.stringify(name)}`, {
      hint: "choose another name, or revoke that key with `berth key rm`",
      field: "name",
    });
  }
}

export async function listKeys(core: Core, caller: Caller, query: PageQuery): Promise<Page<ApiKey>> {
  requireScope(caller, "admin");
  const project = await findProject(core, caller, caller.projectId);
  const rows = core.db.selectFrom("apiKeys").selectAll().where("projectId", "=", project.id);
  return mapPage(await readPage(rows, query), (row) => present(row, project.name));
}

export async function deleteKey(core: Core, caller: Caller, reference: string): Promise<void> {
  requireScope(caller, "admin");
  const row = await core.db
    .selectFrom("apiKeys")
    .selectAll()
    .where((where) =>
      where.or([
        // The operator made keys for other projects, and can take them back by id.
        where.and({ id: reference, ...(!caller.operator && { projectId: caller.projectId }) }),
        where.and({ name: reference, projectId: caller.projectId }),
      ]),
    )
    .executeTakeFirst();
  if (!row) throw new BerthError("not_found", `there is no key ${JSON.stringify(reference)}`, { hint: "berth key ls" });
  if (row.operator) requireOperator(caller);
  await core.db.deleteFrom("apiKeys").where("id", "=", row.id).execute();
  await record(
    core.db,
    { ...caller, projectId: row.projectId },
    { kind: "key.revoked", data: { id: row.id, name: row.name } },
  );
  await core.store.flush();
}
