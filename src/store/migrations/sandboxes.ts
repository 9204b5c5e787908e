import type { SchemaModule } from "kysely";
import { index, partOf, required } from "./columns.ts";

export async function sandboxes(schema: SchemaModule): Promise<void> {
  await schema
    .createTable("sandboxes")
    .addColumn("machineId", "text", (column) => partOf("machines")(column).primaryKey())
    .addColumn("template", "text", required)
    .addColumn("metadata", "text", required)
    .addColumn("defaultUser", "text", required)
    .addColumn("network", "text", required)
    .addColumn("publicPorts", "integer", required)
    .addColumn("timeout", "bigint", required)
    .addColumn("onTimeout", "text", required)
    .addColumn("endAt", "bigint", required)
    .addColumn("pausedAt", "bigint")
    .addColumn("pausesAgain", "integer", required)
    .addColumn("pausedRetention", "bigint")
    .execute();

  await schema
    .createTable("sandboxTokens")
    .addColumn("machineId", "text", partOf("machines"))
    .addColumn("keyId", "text", partOf("apiKeys"))
    .addPrimaryKeyConstraint("sandboxTokens_key", ["machineId", "keyId"])
    .execute();
  await index(schema, "sandboxTokens", "keyId");

  await schema
    .createTable("sandboxSamples")
    .addColumn("machineId", "text", partOf("machines"))
    .addColumn("at", "bigint", required)
    .addColumn("cpuMs", "bigint", required)
    .addColumn("memory", "bigint", required)
    .addColumn("disk", "bigint", required)
    .execute();
  await index(schema, "sandboxSamples", "machineId", "at");
  await index(schema, "sandboxSamples", "at");
}
