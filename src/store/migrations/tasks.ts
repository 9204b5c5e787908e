import type { CreateTableBuilder, SchemaModule } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

/** Something that was written into a task. It outlives its machine, so it carries that one's name. */
function entryTable(schema: SchemaModule, name: string): CreateTableBuilder<string, string> {
  return objectTable(schema, name)
    .addColumn("taskId", "text", partOf("tasks"))
    .addColumn("actor", "text", required)
    .addColumn("machineId", "text")
    .addColumn("machineName", "text");
}

/** At most one row for each row of `owner`, which it goes with. */
function sideTable(schema: SchemaModule, name: string, key: string, owner: string): CreateTableBuilder<string, string> {
  return schema.createTable(name).addColumn(key, "text", (column) => partOf(owner)(column).primaryKey());
}

async function checkpoints(schema: SchemaModule): Promise<void> {
  await entryTable(schema, "checkpoints")
    .addColumn("version", "integer", required)
    .addColumn("parentVersion", "integer", required)
    .addColumn("note", "text")
    .addColumn("snapshotId", "text", (column) => column.references("snapshots.id").onDelete("set null"))
    .addColumn("keepsSnapshot", "integer", required)
    .addColumn("data", "text", required)
    .addUniqueConstraint("checkpoints_version", ["taskId", "version"])
    .execute();
  await index(schema, "checkpoints", "snapshotId");
  await schema
    .createTable("branches")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("taskId", "text", partOf("tasks"))
    .addColumn("version", "integer", required)
    .addColumn("movedAt", "bigint", required)
    .execute();
  await index(schema, "branches", "taskId");
  await sideTable(schema, "machineBranches", "machineId", "machines")
    .addColumn("branchId", "text", required)
    .addColumn("diskLacks", "integer", required)
    .execute();
  await sideTable(schema, "snapshotCheckpoints", "snapshotId", "snapshots")
    .addColumn("taskId", "text", partOf("tasks"))
    .addColumn("version", "integer", required)
    .execute();
  await index(schema, "snapshotCheckpoints", "taskId");
}

async function attempts(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("attempts")
    .addColumn("seq", "integer", (column) => column.primaryKey().autoIncrement())
    .addColumn("taskId", "text", partOf("tasks"))
    .addColumn("commandHash", "text", required)
    .addColumn("endingHash", "text", required)
    .addColumn("outcome", "text", required)
    .addColumn("exitCode", "integer")
    .addColumn("times", "integer", required)
    .addColumn("firstAt", "bigint", required)
    .addColumn("lastAt", "bigint", required)
    .addColumn("commandId", "text")
    .addColumn("machineId", "text", required)
    .addColumn("machineName", "text", required)
    .addColumn("command", "text", required)
    .addColumn("cwd", "text")
    .addColumn("why", "text")
    .addColumn("reason", "text")
    .addColumn("output", "text", required)
    .addUniqueConstraint("attempts_way", ["taskId", "commandHash", "endingHash"])
    .execute();
  await index(schema, "attempts", "taskId", "seq");
  await sideTable(schema, "unfiledCommands", "commandId", "commands")
    .addColumn("taskId", "text", partOf("tasks"))
    .addColumn("machineName", "text", required)
    .execute();
  await schema.alterTable("commands").addColumn("failedBefore", "text").execute();
}

export async function tasks(schema: SchemaModule): Promise<void> {
  await objectTable(schema, "tasks")
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("mainBranchId", "text")
    .addColumn("endedAt", "bigint")
    .addColumn("outcome", "text")
    .addColumn("prompt", "text")
    .execute();
  await index(schema, "tasks", "projectId", "seq");
  await index(schema, "machines", "taskId");
  await checkpoints(schema);
  await attempts(schema);

  await entryTable(schema, "taskDecisions")
    .addColumn("text", "text", required)
    .addColumn("why", "text", required)
    .addColumn("rejected", "text", required)
    .execute();
  await index(schema, "taskDecisions", "taskId", "seq");

  await entryTable(schema, "onceRuns")
    .addColumn("key", "text", required)
    .addColumn("state", "text", required)
    .addColumn("commandId", "text", (column) => column.references("commands.id").onDelete("cascade"))
    .addColumn("holder", "text")
    .addColumn("leaseMs", "integer", required)
    .addColumn("renewedAt", "bigint", required)
    .addColumn("bytes", "integer", required)
    .addColumn("reason", "text")
    .addColumn("result", "text")
    .addUniqueConstraint("onceRuns_key", ["taskId", "key"])
    .execute();
  await index(schema, "onceRuns", "commandId");

  await sideTable(schema, "selfForks", "machineId", "machines")
    .addColumn("rootId", "text", required)
    .addColumn("makerIds", "text", required)
    .execute();
  await index(schema, "selfForks", "rootId");
}
