import type { SchemaModule } from "kysely";
import { index, objectTable, partOf } from "./columns.ts";

export async function tasks(schema: SchemaModule): Promise<void> {
  await objectTable(schema, "tasks").addColumn("projectId", "text", partOf("projects")).execute();
  await index(schema, "tasks", "projectId", "seq");
  await index(schema, "machines", "taskId");
}
