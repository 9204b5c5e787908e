import type { SchemaModule } from "kysely";
import { partOf, required } from "./columns.ts";

export async function readers(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("readers")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("knows", "text", required)
    .addColumn("usedAt", "bigint", required)
    .execute();
}
