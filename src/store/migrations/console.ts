import type { SchemaModule } from "kysely";
import { index, partOf, required } from "./columns.ts";

export async function consoleTokens(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("consoleTokens")
    .addColumn("hash", "text", (column) => column.primaryKey())
    .addColumn("kind", "text", required)
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("keyId", "text", (column) => column.references("apiKeys.id").onDelete("cascade"))
    .addColumn("expiresAt", "bigint", required)
    .execute();
  for (const column of ["projectId", "keyId", "expiresAt"]) await index(schema, "consoleTokens", column);
}
