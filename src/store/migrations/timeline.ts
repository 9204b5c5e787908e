import type { Kysely, SchemaModule } from "kysely";
import { createEventIndex } from "../event-index.ts";
import type { Tables } from "../tables.ts";
import { index, partOf, required } from "./columns.ts";

export async function timeline(schema: SchemaModule, db: Kysely<Tables>): Promise<void> {
  await schema
    .createTable("events")
    .addColumn("seq", "integer", (column) => column.primaryKey().autoIncrement())
    // Not a reference: a project can have too many events to delete with it in one statement.
    .addColumn("projectId", "text", required)
    .addColumn("machineId", "text")
    .addColumn("machineName", "text")
    .addColumn("taskId", "text")
    .addColumn("time", "bigint", required)
    .addColumn("kind", "text", required)
    .addColumn("actor", "text", required)
    .addColumn("summary", "text", required)
    .addColumn("previousInProject", "text")
    .addColumn("previousInMachine", "text")
    .addColumn("previousInTask", "text")
    .addColumn("hash", "text", required)
    .addColumn("data", "text", required)
    .execute();
  for (const column of ["projectId", "machineId", "taskId", "time"]) await index(schema, "events", column, "seq");
  await index(schema, "events", "machineId", "kind", "seq");
  await createEventIndex(db);

  await schema
    .createTable("chains")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("name", "text")
    .addColumn("createdAt", "bigint", required)
    .addColumn("length", "bigint", required)
    .addColumn("head", "text")
    .addColumn("expired", "bigint", (column) => column.notNull().defaultTo(0))
    .addColumn("base", "text")
    .addColumn("baseSeq", "bigint", (column) => column.notNull().defaultTo(0))
    .execute();
  await index(schema, "chains", "projectId", "name", "createdAt");

  await schema
    .createTable("droppedEvents")
    .addColumn("machineId", "text", required)
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("noun", "text", required)
    .addColumn("about", "text", required)
    .addColumn("count", "bigint", required)
    .addColumn("since", "bigint", required)
    .addPrimaryKeyConstraint("droppedEvents_key", ["machineId", "noun", "about"])
    .execute();

  await schema
    .createTable("surveys")
    .addColumn("diskId", "text", (column) => column.primaryKey())
    .addColumn("machineId", "text", required)
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("imageDigest", "text", required)
    .addColumn("snapshotId", "text")
    .addColumn("lastSnapshotId", "text")
    .addColumn("generation", "integer", required)
    .addColumn("open", "integer", required)
    .addColumn("mark", "integer", required)
    .addColumn("surveyedAt", "bigint", required)
    .execute();
  await index(schema, "surveys", "machineId");
  await index(schema, "commands", "machineId", "endedAt");
}
