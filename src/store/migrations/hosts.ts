import type { SchemaModule } from "kysely";
import { index, partOf, required } from "./columns.ts";

export async function hosts(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("hosts")
    .addColumn("name", "text", (column) => column.primaryKey())
    .addColumn("address", "text", required)
    .addColumn("healthy", "integer", required)
    .addColumn("identity", "text")
    .addColumn("draining", "integer", required)
    .addColumn("drainProblem", "text")
    .addColumn("epoch", "bigint", required)
    .addColumn("leaseUntil", "bigint", required)
    .addColumn("lostAt", "bigint")
    .addColumn("facts", "text")
    .execute();

  await schema.alterTable("machines").addColumn("host", "text").execute();
  await index(schema, "machines", "host", "desired");

  await schema
    .createTable("stays")
    .addColumn("machineId", "text", required)
    .addColumn("fromGeneration", "integer", required)
    .addColumn("host", "text", required)
    .addColumn("createdAt", "bigint", required)
    .addPrimaryKeyConstraint("stays_key", ["machineId", "fromGeneration"])
    .execute();

  await schema
    .createTable("holdings")
    .addColumn("id", "text", required)
    .addColumn("host", "text", required)
    .addColumn("kind", "text", required)
    .addColumn("fate", "text", required)
    .addColumn("fetched", "integer", required)
    .addColumn("remains", "text")
    .addPrimaryKeyConstraint("holdings_key", ["id", "host"])
    .execute();
  for (const column of ["host", "fate"]) await index(schema, "holdings", column);

  await schema
    .createTable("imageNames")
    .addColumn("name", "text", required)
    .addColumn("digest", "text", required)
    .addColumn("image", "text", required)
    .addPrimaryKeyConstraint("imageNames_key", ["name", "digest"])
    .execute();

  await schema
    .createTable("moves")
    .addColumn("machineId", "text", (column) => partOf("machines")(column).primaryKey())
    .addColumn("resumeAs", "text", required)
    .execute();

  await schema
    .createTable("claims")
    .addColumn("machineId", "text", (column) => column.primaryKey())
    .addColumn("host", "text", required)
    .addColumn("memory", "bigint", required)
    .addColumn("until", "bigint", required)
    .execute();
}
