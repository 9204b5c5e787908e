import type { SchemaModule } from "kysely";
import { index, partOf, required } from "./columns.ts";

function definitions(schema: SchemaModule, table: string, holder: string, holders: string): Promise<void> {
  return schema
    .createTable(table)
    .addColumn(holder, "text", partOf(holders))
    .addColumn("name", "text", required)
    .addColumn("definition", "text", required)
    .addPrimaryKeyConstraint(`${table}_name`, [holder, "name"])
    .execute();
}

export async function services(schema: SchemaModule): Promise<void> {
  await definitions(schema, "services", "machineId", "machines");
  await definitions(schema, "snapshotServices", "snapshotId", "snapshots");

  await schema
    .createTable("previewGrants")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("machineId", "text", partOf("machines"))
    .addColumn("port", "integer", required)
    .addColumn("access", "text", required)
    .addColumn("keyId", "text", (column) => column.references("apiKeys.id").onDelete("cascade"))
    .addColumn("expiresAt", "bigint")
    .execute();
  for (const column of ["machineId", "keyId", "expiresAt"]) await index(schema, "previewGrants", column);
}
