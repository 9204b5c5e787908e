import type { SchemaModule } from "kysely";

export async function microvm(schema: SchemaModule): Promise<void> {
  await schema.alterTable("machines").addColumn("accelerator", "text").execute();
}
