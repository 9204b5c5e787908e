import type { SchemaModule } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

export async function environments(schema: SchemaModule): Promise<void> {
  await objectTable(schema, "environments")
    .addColumn("projectId", "text", (column) => column.notNull().references("projects.id"))
    .addColumn("name", "text", required)
    .addColumn("snapshotId", "text", (column) => column.notNull().references("snapshots.id"))
    .addColumn("stepKeys", "text", required)
    .addColumn("settings", "text", required)
    .addColumn("repo", "text")
    .addColumn("commit", "text")
    .addColumn("builtAt", "bigint", required)
    .addUniqueConstraint("environments_name", ["projectId", "name"])
    .execute();
  await index(schema, "environments", "snapshotId");

  await objectTable(schema, "builds")
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("holder", "text", required)
    .addColumn("heldUntil", "bigint", required)
    .addColumn("stepKeys", "text", required)
    .addColumn("currentKey", "text")
    .addColumn("commit", "text")
    .addColumn("awaited", "text")
    .execute();

  await schema
    .createTable("cachedSteps")
    .addColumn("key", "text", (column) => column.primaryKey())
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("snapshotId", "text", partOf("snapshots"))
    .addColumn("environment", "text")
    .addColumn("createdAt", "bigint", required)
    .addColumn("lastUsedAt", "bigint", required)
    .execute();
  await index(schema, "cachedSteps", "snapshotId");

  await schema.alterTable("machines").addColumn("environment", "text").execute();
  await schema.alterTable("machines").addColumn("stepKey", "text").execute();
  await index(schema, "machines", "environment");
  await index(schema, "machines", "stepKey");
  await schema.alterTable("networks").addColumn("chosenMode", "text").execute();
}
