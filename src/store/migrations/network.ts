import type { SchemaModule } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

export async function network(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("networks")
    .addColumn("machineId", "text", (column) => partOf("machines")(column).primaryKey())
    .addColumn("mode", "text", required)
    .addColumn("allow", "text", required)
    .addColumn("deny", "text", required)
    .execute();

  await objectTable(schema, "secrets")
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("name", "text", required)
    .addColumn("hosts", "text", required)
    .addColumn("placeholder", "text", required)
    .addColumn("sealed", "text", required)
    .addColumn("keyId", "text", required)
    .addColumn("updatedAt", "bigint", required)
    .addUniqueConstraint("secrets_name", ["projectId", "name"])
    .execute();

  await schema
    .createTable("grants")
    .addColumn("machineId", "text", partOf("machines"))
    .addColumn("variable", "text", required)
    .addColumn("secretId", "text", partOf("secrets"))
    .addPrimaryKeyConstraint("grants_variable", ["machineId", "variable"])
    .execute();
  await index(schema, "grants", "secretId");

  await schema
    .createTable("denials")
    .addColumn("seq", "integer", (column) => column.primaryKey().autoIncrement())
    .addColumn("machineId", "text", partOf("machines"))
    .addColumn("at", "bigint", required)
    .addColumn("count", "bigint", required)
    .addColumn("protocol", "text", required)
    .addColumn("target", "text", required)
    .addColumn("reason", "text", required)
    .addColumn("hint", "text", required)
    .execute();
  await index(schema, "denials", "machineId", "seq");
}
