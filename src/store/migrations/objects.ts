import type { ColumnDefinitionBuilder, SchemaModule } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

const fromZero = (column: ColumnDefinitionBuilder) => column.notNull().defaultTo(0);

export async function objects(schema: SchemaModule): Promise<void> {
  await objectTable(schema, "uploads")
    .addColumn("kind", "text", required)
    .addColumn("subject", "text", required)
    .addColumn("name", "text")
    .addColumn("folder", "text", required)
    .addColumn("checksum", "text")
    .addColumn("bytes", "bigint", fromZero)
    .addColumn("sent", "bigint", fromZero)
    .addColumn("suspect", "integer", fromZero)
    .addColumn("retiredAt", "bigint")
    .addColumn("unswept", "integer", fromZero)
    .execute();
  await index(schema, "uploads", "subject");
  await schema
    .createTable("uploadPacks")
    .addColumn("uploadId", "text", partOf("uploads"))
    .addColumn("ownerId", "text", required)
    .addColumn("packs", "text", required)
    .execute();
  await index(schema, "uploadPacks", "uploadId");
  await index(schema, "uploadPacks", "ownerId");
  await schema
    .createTable("objectStores")
    .addColumn("id", "text", (column) => column.primaryKey())
    .execute();

  for (const table of ["machines", "snapshots"]) {
    for (const name of ["uploadId", "uploadError"]) await schema.alterTable(table).addColumn(name, "text").execute();
    await schema.alterTable(table).addColumn("uploadRetryAt", "bigint", fromZero).execute();
    await index(schema, table, "uploadId");
  }
  const [machines, snapshots] = [schema.alterTable("machines"), schema.alterTable("snapshots")];
  for (const name of ["uploadOf", "droppedDiskId"]) await machines.addColumn(name, "text").execute();
  await machines.addColumn("uploadAsOf", "bigint").execute();
  await machines.addColumn("fetchedAt", "bigint", fromZero).execute();
  await snapshots.addColumn("dropped", "integer", fromZero).execute();
  await snapshots.addColumn("ofDisk", "text").execute();
}
