import { type SchemaModule, sql } from "kysely";

export async function ready(schema: SchemaModule): Promise<void> {
  await schema.alterTable("machines").addColumn("requestedId", "text").execute();
  await schema
    .createIndex("machines_requestedId")
    .on("machines")
    .column("requestedId")
    .where(sql.ref("requestedId"), "is not", null)
    .execute();
}
