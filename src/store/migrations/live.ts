import type { SchemaModule } from "kysely";

export async function live(schema: SchemaModule): Promise<void> {
  for (const table of ["machines", "snapshots"])
    await schema.alterTable(table).addColumn("savedState", "text").execute();
}
