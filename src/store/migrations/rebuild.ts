import type { SchemaModule } from "kysely";
import { partOf, required } from "./columns.ts";

export async function rebuild(schema: SchemaModule): Promise<void> {
  await schema.alterTable("machines").addColumn("packages", "text").execute();
  await schema
    .createTable("rebuilds")
    .addColumn("machineId", "text", (column) => partOf("machines")(column).primaryKey())
    .addColumn("requestId", "text")
    .addColumn("report", "text", required)
    .execute();
}
