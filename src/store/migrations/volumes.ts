import type { SchemaModule } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

export async function volumes(schema: SchemaModule): Promise<void> {
  await objectTable(schema, "volumes")
    .addColumn("projectId", "text", (column) => column.notNull().references("projects.id"))
    .addColumn("name", "text", required)
    .addColumn("size", "bigint", required)
    .addColumn("hostId", "text")
    .addColumn("firstMountedAt", "bigint")
    .addUniqueConstraint("volumes_name", ["projectId", "name"])
    .execute();
  await schema
    .createTable("volumeMounts")
    .addColumn("volumeId", "text", (column) => column.notNull().references("volumes.id"))
    .addColumn("machineId", "text", partOf("machines"))
    .addPrimaryKeyConstraint("volumeMounts_pair", ["volumeId", "machineId"])
    .execute();
  await index(schema, "volumeMounts", "machineId");
  await schema.alterTable("machines").addColumn("mounts", "text").execute();
}
