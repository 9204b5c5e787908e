import { ID_PATTERN } from "../../contract/api/values.ts";
import type { Mount } from "../../contract/api/volumes.ts";
import { BerthError } from "../../contract/errors.ts";
import { fromJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import type { StoredMount } from "../../store/tables/volumes.ts";
import type { Row } from "../../store/tables.ts";

export type VolumeRow = Row<"volumes">;

export async function findVolume(db: Database, projectId: string, reference: string): Promise<VolumeRow> {
  const row = await db
    .selectFrom("volumes")
    .selectAll()
    .where("projectId", "=", projectId)
    .where(ID_PATTERN.test(reference) ? "id" : "name", "=", reference)
    .executeTakeFirst();
  if (row) return row;
  throw new BerthError("not_found", `there is no volume ${JSON.stringify(reference.slice(0, 128))}`, {
    hint: "`berth volume ls` lists them, and `berth volume create NAME` makes one",
  });
}

export function mountsOf({ mounts }: Pick<Row<"machines">, "mounts">): StoredMount[] {
  return mounts === null ? [] : fromJson(mounts);
}

export function volumeIdsIn(mounts: StoredMount[]): string[] {
  return [...new Set(mounts.flatMap((mount) => (mount.kind === "volume" ? [mount.volumeId] : [])))];
}

/** Nothing holds back what a speculative machine writes to a volume or a bucket, so it may not write there. */
export function presentMounts(machine: Pick<Row<"machines">, "mounts" | "speculative">): Mount[] {
  return mountsOf(machine).map((mount) => ({
    kind: mount.kind,
    source: mount.source,
    path: mount.path,
    readOnly: mount.readOnly || machine.speculative === 1,
    commit: mount.kind === "repository" ? mount.commit : null,
    secret: mount.kind === "bucket" ? mount.secret : null,
  }));
}

/** In a fleet, a machine that has any stays on their host. */
export function volumesOfMachine(db: Database, machineId: string): Promise<VolumeRow[]> {
  const mounted = db.selectFrom("volumeMounts").select("volumeId").where("machineId", "=", machineId);
  return db.selectFrom("volumes").selectAll().where("id", "in", mounted).orderBy("seq").execute();
}

/** The sizes of a project's volumes, which count against what it may store. */
export async function bytesPromised(db: Database, projectId: string): Promise<number> {
  const rows = await db.selectFrom("volumes").select("size").where("projectId", "=", projectId).execute();
  return rows.reduce((sum, { size }) => sum + size, 0);
}
