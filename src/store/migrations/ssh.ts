import type { SchemaModule } from "kysely";
import { index, objectTable, partOf, required } from "./columns.ts";

export async function ssh(schema: SchemaModule): Promise<void> {
  await objectTable(schema, "sshKeys")
    .addColumn("projectId", "text", partOf("projects"))
    .addColumn("apiKeyId", "text", (column) => column.references("apiKeys.id").onDelete("cascade"))
    .addColumn("name", "text", required)
    .addColumn("publicKey", "text", required)
    .addColumn("fingerprint", "text", required)
    .addUniqueConstraint("sshKeys_fingerprint", ["fingerprint", "projectId"])
    .execute();
  await index(schema, "sshKeys", "projectId");

  await schema
    .createTable("sshHostKeys")
    .addColumn("type", "text", (column) => column.primaryKey())
    .addColumn("privateKey", "text", required)
    .execute();

  await schema
    .createTable("sshSessions")
    .addColumn("commandId", "text", (column) => column.primaryKey())
    .addColumn("projectId", "text", required)
    .addColumn("transfer", "integer", required)
    .execute();
}
