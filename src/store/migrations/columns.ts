import type { ColumnDefinitionBuilder, CreateTableBuilder, SchemaModule } from "kysely";

type Column = (column: ColumnDefinitionBuilder) => ColumnDefinitionBuilder;

export const required: Column = (column) => column.notNull();

/** The row goes when the row that it refers to does. */
export function partOf(table: string): Column {
  return (column) => column.notNull().references(`${table}.id`).onDelete("cascade");
}

/** A table of things that users see: `seq` orders its pages, and `id` is public. */
export function objectTable(schema: SchemaModule, name: string): CreateTableBuilder<string, string> {
  return schema
    .createTable(name)
    .addColumn("seq", "integer", (column) => column.primaryKey().autoIncrement())
    .addColumn("id", "text", (column) => column.notNull().unique())
    .addColumn("createdAt", "bigint", required);
}

export function index(schema: SchemaModule, table: string, ...columns: string[]): Promise<void> {
  return schema
    .createIndex([table, ...columns].join("_"))
    .on(table)
    .columns(columns)
    .execute();
}
