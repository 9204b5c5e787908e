import { type SchemaModule, sql } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

const TEXT = "machineId machineName mode method origin path kind url print matchedBy state unsentState".split(" ");
const OPTIONAL_TEXT = "key honouredKey slot attempt hold repeats reason decidedBy".split(" ");

export async function effects(schema: SchemaModule): Promise<void> {
  let table = objectTable(schema, "effects")
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("taskId", "text", partOf("tasks"))
    .addColumn("window", "double precision", required)
    .addColumn("updatedAt", "bigint", required);
  for (const name of TEXT) table = table.addColumn(name, "text", required);
  for (const name of OPTIONAL_TEXT) table = table.addColumn(name, "text");
  for (const name of ["whole", "inFlight", "storedBytes", "replays", "notices"])
    table = table.addColumn(name, "integer", required);
  for (const name of ["heldBytes", "status", "sentAt", "dueAt"]) table = table.addColumn(name, "bigint");
  await table.execute();
  for (const columns of [
    ["projectId", "seq"],
    ["projectId", "state", "seq"],
    ["taskId", "seq"],
    ["taskId", "print"],
    ["taskId", "key"],
    ["taskId", "origin", "path"],
    ["machineId", "seq"],
    ["machineId", "hold"],
    ["attempt"],
    ["dueAt"],
    ["updatedAt"],
  ]) {
    await index(schema, "effects", ...columns);
  }
  const partial = (name: string, ...columns: string[]) =>
    schema.createIndex(`effects_${name}`).on("effects").columns(columns);
  await partial("bodies", "createdAt").where(sql.ref("storedBytes"), ">", 0).execute();
  await partial("flying", "sentAt").where(sql.ref("inFlight"), "=", 1).execute();
  for (const owner of ["machineId", "projectId"])
    await partial(`pending_${owner}`, owner, "seq").where(sql.ref("heldBytes"), "is not", null).execute();

  await schema
    .createTable("effectParts")
    .addColumn("effectId", "text", partOf("effects"))
    .addColumn("part", "text", required)
    .addColumn("sealed", "text", required)
    .addPrimaryKeyConstraint("effectParts_part", ["effectId", "part"])
    .execute();

  await schema
    .createTable("effectMarks")
    .addColumn("effectId", "text", partOf("effects"))
    .addColumn("boot", "text", required)
    .addColumn("attempt", "text", required)
    .addColumn("askedAt", "bigint", required)
    .addColumn("toldAt", "bigint")
    .addPrimaryKeyConstraint("effectMarks_boot", ["effectId", "boot"])
    .execute();
  await index(schema, "effectMarks", "attempt");

  await schema
    .createTable("webhooks")
    .addColumn("projectId", "text", (column) => partOf("projects")(column).primaryKey())
    .addColumn("url", "text", required)
    .addColumn("sealedSecret", "text", required)
    .addColumn("createdAt", "bigint", required)
    .addColumn("lastAt", "bigint")
    .addColumn("lastError", "text")
    .execute();
  await schema.createTable("ledgerGaps").addColumn("takenAt", "bigint", required).execute();

  const [machines, networks] = [schema.alterTable("machines"), schema.alterTable("networks")];
  await machines.addColumn("speculative", "integer", (column) => column.notNull().defaultTo(0)).execute();
  for (const name of ["contest", "standing", "knowledge"]) await machines.addColumn(name, "text").execute();
  await schema.alterTable("snapshots").addColumn("knowledge", "text").execute();
  await networks.addColumn("writes", "text").execute();
  await networks.addColumn("writeRules", "text", (column) => column.notNull().defaultTo("[]")).execute();
}
