import type { SchemaModule } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

export async function access(schema: SchemaModule): Promise<void> {
  await objectTable(schema, "projects")
    .addColumn("name", "text", (column) => column.notNull().unique())
    .execute();

  await objectTable(schema, "apiKeys")
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("name", "text", required)
    .addColumn("hash", "text", (column) => column.notNull().unique())
    .addColumn("prefix", "text", required)
    .addColumn("scope", "text", required)
    .addColumn("operator", "integer", required)
    .addUniqueConstraint("apiKeys_name", ["projectId", "name"])
    .execute();

  await schema
    .createTable("requests")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("fingerprint", "text", required)
    .addColumn("answer", "text")
    .addColumn("createdAt", "bigint", required)
    .execute();
  await index(schema, "requests", "createdAt");
}
