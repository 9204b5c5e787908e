import type { CreateTableBuilder, SchemaModule } from "kysely";
import { index, partOf, required } from "./columns.ts";

type Table = CreateTableBuilder<string, string>;

const withAll = (table: Table, type: "text" | "bigint" | "double precision", ...names: string[]): Table =>
  names.reduce((built, name) => built.addColumn(name, type, required), table);

const keyed = (schema: SchemaModule, name: string, key: string): Table =>
  schema.createTable(name).addColumn(key, "text", (column) => column.primaryKey());

export async function usage(schema: SchemaModule): Promise<void> {
  const accounts = keyed(schema, "usageAccounts", "id").addColumn("projectId", "text", partOf("projects"));
  await withAll(
    withAll(accounts, "text", "machineId", "machineName", "taskId", "labels"),
    "bigint",
    "createdAt",
  ).execute();
  await index(schema, "usageAccounts", "projectId", "machineName");
  for (const column of ["machineId", "taskId"]) await index(schema, "usageAccounts", column);

  const spans = schema.createTable("usage").addColumn("accountId", "text", partOf("usageAccounts"));
  const amounts = ["cpuSeconds", "memoryByteSeconds", "storedByteSeconds", "trafficBytes", "cost"];
  await withAll(withAll(spans, "bigint", "grain", "slot", "startAt", "endAt"), "double precision", ...amounts)
    .addPrimaryKeyConstraint("usage_slot", ["accountId", "grain", "slot"])
    .execute();
  await index(schema, "usage", "grain", "slot");
  await index(schema, "usage", "accountId", "endAt");

  const meters = keyed(schema, "meters", "machineId")
    .addColumn("accountId", "text", partOf("usageAccounts"))
    .addColumn("dueAt", "bigint");
  await withAll(withAll(meters, "bigint", "readAt", "stored"), "text", "state").execute();
  for (const column of ["accountId", "dueAt"]) await index(schema, "meters", column);

  await withAll(keyed(schema, "prices", "id"), "text", "prices").execute();
  await schema
    .createTable("quotas")
    .addColumn("projectId", "text", (column) => partOf("projects")(column).primaryKey())
    .addColumn("limits", "text", required)
    .addColumn("spent", "double precision", required)
    .addColumn("countedAt", "bigint", required)
    .execute();
}
