import type { SchemaModule } from "kysely";
import { required } from "./columns.ts";

export async function servers(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("servers")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("name", "text", required)
    .execute();
  await schema
    .createTable("turns")
    .addColumn("key", "text", (column) => column.primaryKey())
    .addColumn("queue", "text", required)
    .execute();
  await schema
    .createTable("sharedKeys")
    .addColumn("name", "text", (column) => column.primaryKey())
    .addColumn("keyId", "text", required)
    .execute();
  for (const table of ["commands", "sshSessions"])
    await schema.alterTable(table).addColumn("serverId", "text").execute();
}
