// A key returns an earlier run only if that run is part of this disk's history. So keys travel with the disk.
import { sql } from "kysely";
import type { Database } from "../../store/store.ts";
import type { Row } from "../../store/tables.ts";

export function runUnderKey(db: Database, machineId: string, key: string): Promise<Row<"commands"> | undefined> {
  return db
    .selectFrom("commandKeys")
    .innerJoin("commands", "commands.id", "commandId")
    .selectAll("commands")
    .where("holderId", "=", machineId)
    .where("commandKeys.key", "=", key)
    .executeTakeFirst();
}

/**
 * Gives `to` the keys of `from`, in place of its own. Each is a machine or a snapshot.
 * A run that had not ended by `endedBy` is only partly on the disk, and does not count.
 */
export async function copyKeys(db: Database, options: { from: string; to: string; endedBy?: number }): Promise<void> {
  const { from, to, endedBy = Number.MAX_SAFE_INTEGER } = options;
  await db.deleteFrom("commandKeys").where("holderId", "=", to).execute();
  await db
    .insertInto("commandKeys")
    .columns(["holderId", "key", "commandId"])
    .expression(
      db
        .selectFrom("commandKeys")
        .innerJoin("commands", "commands.id", "commandId")
        .select([sql.val(to).as("holderId"), "commandKeys.key", "commandId"])
        .where("holderId", "=", from)
        .where("endedAt", "<=", endedBy),
    )
    .execute();
}
