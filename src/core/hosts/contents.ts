// What would be missed if a host went.
import type { SelectQueryBuilder } from "kysely";
import type { Database } from "../../store/store.ts";
import { HAS_LOCAL_DISK } from "../objects/rows.ts";

export function machinesOn(db: Database, host: string) {
  return db.selectFrom("machines").where("host", "=", host).where("desired", "!=", "deleted").where(HAS_LOCAL_DISK);
}

/** Those that are not in object storage. With null, of a server's own host. */
export function soleSnapshotsOn(db: Database, host: string | null) {
  const local = db.selectFrom("snapshots").where("uploadId", "is", null);
  if (host === null) return local;
  const held = db.selectFrom("holdings").select("id").where("host", "=", host).where("fate", "=", "keep");
  return local.where("id", "in", held);
}

export async function count<Schema, Table extends keyof Schema>(
  rows: SelectQueryBuilder<Schema, Table, object>,
): Promise<number> {
  const [row] = await rows
    .select(({ fn }) => fn.countAll<number>().as("count"))
    .$castTo<{ count: number }>()
    .execute();
  return row?.count ?? 0;
}
