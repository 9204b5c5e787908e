import type { Environment } from "../../contract/api/environments.ts";
import { ID_PATTERN, type Page, type PageQuery } from "../../contract/api/values.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { liveMachines } from "../machines/rows.ts";
import { mapPage, readPage, timeOf } from "../pages.ts";

export type EnvironmentRow = Row<"environments"> & Pick<Row<"snapshots">, "image" | "imageDigest" | "isolation">;

export function noSuchEnvironment(reference: string): BerthError {
  const hint = reference.includes("=")
    ? "--env names an environment; to set a variable, use -e NAME=VALUE"
    : "`berth env ls` lists them, and `berth env build` makes one from berth.yaml";
  // What follows an = was meant as a variable's value, which may be private.
  const shown = JSON.stringify(reference.replace(/=.*/s, "=…"));
  return new BerthError("not_found", `there is no environment ${shown}`, { hint, field: "environment" });
}

function environmentsOf(db: Database, projectId: string) {
  return db
    .selectFrom("environments")
    .innerJoin("snapshots", "snapshots.id", "environments.snapshotId")
    .selectAll("environments")
    .select(["image", "imageDigest", "isolation"])
    .where("environments.projectId", "=", projectId);
}

export function lookUpEnvironment(
  db: Database,
  projectId: string,
  reference: string,
): Promise<EnvironmentRow | undefined> {
  return environmentsOf(db, projectId)
    .where(ID_PATTERN.test(reference) ? "environments.id" : "environments.name", "=", reference)
    .executeTakeFirst();
}

export async function findEnvironment(db: Database, projectId: string, reference: string): Promise<EnvironmentRow> {
  const row = await lookUpEnvironment(db, projectId, reference);
  if (!row) throw noSuchEnvironment(reference);
  return row;
}

/** The machines that were made from it, and their forks. */
export function followersOf(db: Database, { projectId, name }: Pick<EnvironmentRow, "projectId" | "name">) {
  return liveMachines(db).where("projectId", "=", projectId).where("environment", "=", name);
}

export async function presentEnvironment(db: Database, row: EnvironmentRow): Promise<Environment> {
  const { id, name, image, imageDigest, snapshotId, repo, commit } = row;
  const { count } = await followersOf(db, row)
    .clearSelect()
    .select(({ fn }) => fn.countAll<number>().as("count"))
    .executeTakeFirstOrThrow();
  return {
    id,
    name,
    image,
    imageDigest,
    snapshotId,
    repo,
    commit,
    settings: fromJson(row.settings),
    machines: count,
    createdAt: timeOf(row.createdAt),
    builtAt: timeOf(row.builtAt),
  };
}

export async function getEnvironment(core: Core, caller: Caller, reference: string): Promise<Environment> {
  return presentEnvironment(core.db, await findEnvironment(core.db, caller.projectId, reference));
}

export async function listEnvironments(core: Core, caller: Caller, query: PageQuery): Promise<Page<Environment>> {
  const rows = environmentsOf(core.db, caller.projectId);
  const { items, nextCursor } = mapPage(await readPage(rows, query, { by: "environments.seq" }), (row) =>
    presentEnvironment(core.db, row),
  );
  return { items: await Promise.all(items), nextCursor };
}
