import type { SchemaModule } from "kysely";
import { index, partOf, required } from "./columns.ts";

export async function desktop(schema: SchemaModule): Promise<void> {
  const perMachine = (table: string) =>
    schema
      .createTable(table)
      .addColumn("machineId", "text", (column) => partOf("machines")(column).primaryKey())
      .addColumn("actor", "text", required)
      .addColumn("createdAt", "bigint", required);

  await perMachine("desktopLeases")
    .addColumn("holder", "text", required)
    .addColumn("expiresAt", "bigint", required)
    .execute();
  await perMachine("desktopHandBacks").addColumn("how", "text", required).addColumn("note", "text").execute();
  await perMachine("desktopRequests").addColumn("reason", "text", required).execute();

  await schema
    .createTable("socketTickets")
    .addColumn("hash", "text", (column) => column.primaryKey())
    .addColumn("caller", "text", required)
    .addColumn("expiresAt", "bigint", required)
    .execute();
  await index(schema, "socketTickets", "expiresAt");
}
