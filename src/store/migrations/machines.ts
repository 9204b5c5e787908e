import { type Kysely, type SchemaModule, sql } from "kysely";
import type { Tables } from "../tables.ts";
import { index, objectTable, partOf, required } from "./columns.ts";
import { jsonFunctions } from "./json.ts";

export async function machines(schema: SchemaModule, db: Kysely<Tables>): Promise<void> {
  await jsonFunctions(db);
  await objectTable(schema, "machines")
    .addColumn("projectId", "text", (column) => column.notNull().references("projects.id"))
    .addColumn("name", "text", required)
    .addColumn("state", "text", required)
    .addColumn("desired", "text", required)
    .addColumn("reason", "text")
    .addColumn("generation", "integer", required)
    .addColumn("diskId", "text", required)
    .addColumn("image", "text", required)
    .addColumn("imageDigest", "text", required)
    .addColumn("isolation", "text", required)
    .addColumn("settings", "text", required)
    .addColumn("labels", "text", required)
    .addColumn("ephemeral", "integer", required)
    .addColumn("snapshotId", "text")
    .addColumn("originId", "text")
    .addColumn("forkedFrom", "text")
    .addColumn("taskId", "text", required)
    .addColumn("expiresAt", "bigint")
    .addColumn("archivedAt", "bigint")
    .addColumn("deleteAt", "bigint")
    .execute();
  // A name is free as soon as its machine's deletion has begun.
  await schema
    .createIndex("machines_name")
    .on("machines")
    .columns(["projectId", "name"])
    .unique()
    .where(sql.ref("desired"), "!=", "deleted")
    .execute();
  await index(schema, "machines", "projectId", "seq");
  for (const column of ["desired", "expiresAt", "deleteAt", "snapshotId", "originId"])
    await index(schema, "machines", column);

  await objectTable(schema, "snapshots")
    .addColumn("projectId", "text", (column) => column.notNull().references("projects.id"))
    .addColumn("machineId", "text", required)
    .addColumn("machineName", "text", required)
    .addColumn("name", "text")
    .addColumn("parentId", "text")
    .addColumn("cause", "text", required)
    .addColumn("labels", "text", required)
    .addColumn("image", "text", required)
    .addColumn("imageDigest", "text", required)
    .addColumn("isolation", "text", required)
    .addColumn("settings", "text", required)
    .addColumn("bytes", "bigint")
    .addColumn("lastUsedAt", "bigint", required)
    .addUniqueConstraint("snapshots_name", ["machineId", "name"])
    .execute();
  await index(schema, "snapshots", "projectId", "seq");
  await index(schema, "snapshots", "parentId");

  await objectTable(schema, "commands")
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("machineId", "text", required)
    .addColumn("generation", "integer", required)
    .addColumn("request", "text", required)
    .addColumn("fingerprint", "text", required)
    .addColumn("key", "text")
    .addColumn("state", "text", required)
    .addColumn("exitCode", "integer")
    .addColumn("signal", "text")
    .addColumn("timedOut", "integer", required)
    .addColumn("reason", "text")
    .addColumn("outputBytes", "bigint", required)
    .addColumn("endedAt", "bigint")
    .execute();
  await index(schema, "commands", "machineId", "seq");
  await index(schema, "commands", "endedAt");

  await schema
    .createTable("commandKeys")
    .addColumn("holderId", "text", required)
    .addColumn("key", "text", required)
    .addColumn("commandId", "text", partOf("commands"))
    .addPrimaryKeyConstraint("commandKeys_key", ["holderId", "key"])
    .execute();
  await index(schema, "commandKeys", "commandId");

  await schema
    .createTable("inTransit")
    .addColumn("id", "text", (column) => column.primaryKey())
    .execute();
}
