import type { Project } from "../../contract/api/access.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Row } from "../../store/tables.ts";
import type { Core } from "../core.ts";
import { dropSpareSteps } from "../environments/cache.ts";
import { newId } from "../ids.ts";
import { mapPage, readPage, timeOf } from "../pages.ts";
import { record } from "../timeline/record.ts";
import { refuseWhileUnsent } from "../volumes/buckets.ts";
import { forgetRepositoriesOf } from "../volumes/space.ts";
import { type Caller, idFor, requireOperator } from "./caller.ts";

export const DEFAULT_PROJECT = "default";

function present({ id, name, createdAt }: Row<"projects">): Project {
  return { id, name, createdAt: timeOf(createdAt) };
}

function visibleTo(core: Core, caller: Caller) {
  const all = core.db.selectFrom("projects").selectAll();
  return caller.operator ? all : all.where("id", "=", caller.projectId);
}

export async function findProject(core: Core, caller: Caller, reference: string): Promise<Row<"projects">> {
  const row = await visibleTo(core, caller)
    .where((where) => where.or([where("id", "=", reference), where("name", "=", reference)]))
    .executeTakeFirst();
  if (row) return row;
  throw new BerthError("not_found", `there is no project ${JSON.stringify(reference)}`, { hint: "berth project ls" });
}

async function insertProject(core: Core, id: string, name: string): Promise<Row<"projects">> {
  await core.db
    .insertInto("projects")
    .values({ id, name, createdAt: Date.now() })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  await core.store.flush();
  return core.db.selectFrom("projects").selectAll().where("name", "=", name).executeTakeFirstOrThrow();
}

export async function ensureDefaultProject(core: Core): Promise<string> {
  return (await insertProject(core, newId("project"), DEFAULT_PROJECT)).id;
}

export async function createProject(core: Core, caller: Caller, name: string): Promise<Project> {
  requireOperator(caller);
  const id = idFor(caller, "project");
  const row = await insertProject(core, id, name);
  if (row.id !== id) {
    throw new BerthError("already_exists", `there is already a project "${name}"`, {
      hint: "choose another name",
      field: "name",
    });
  }
  await record(core.db, { ...caller, projectId: id }, { kind: "project.created", data: { name } });
  return present(row);
}

export async function listProjects(core: Core, caller: Caller, query: PageQuery): Promise<Page<Project>> {
  const rows = visibleTo(core, caller);
  return mapPage(await readPage(rows, query), present);
}

export async function deleteProject(core: Core, caller: Caller, reference: string): Promise<void> {
  requireOperator(caller);
  const { id, name } = await findProject(core, caller, reference);
  if (name === DEFAULT_PROJECT) {
    throw new BerthError("in_use", "the default project cannot be deleted", {
      hint: "delete its machines and keys instead",
    });
  }
  await refuseWhileUnsent(core, { id, name });
  await forgetRepositoriesOf(core, id);
  await dropSpareSteps(core, (step) => step.projectId === id);
  await core.db.transaction().execute(async (db) => {
    for (const [table, list] of [
      ["machines", "ls"],
      ["environments", "env ls"],
      ["snapshots", "snapshots"],
      ["volumes", "volume ls"],
    ] as const) {
      if (!(await db.selectFrom(table).select("id").where("projectId", "=", id).limit(1).executeTakeFirst())) continue;
      throw new BerthError("in_use", `project "${name}" still has ${table}`, {
        hint: `delete them first: \`berth --project ${name} ${list}\` shows them`,
      });
    }
    await db.deleteFrom("projects").where("id", "=", id).execute();
  });
  await core.store.flush();
}
