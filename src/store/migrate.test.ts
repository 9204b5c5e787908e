import { Kysely, type SchemaModule } from "kysely";
import { expect, test } from "vitest";
import { migrate } from "./migrate.ts";
import { sqliteDialect } from "./sqlite.ts";
import type { Tables } from "./tables.ts";

const open = () => new Kysely<Tables>({ dialect: sqliteDialect(":memory:") });
const table = (name: string) => (schema: SchemaModule) => schema.createTable(name).addColumn("id", "text").execute();
const tables = async (db: Kysely<Tables>) => (await db.introspection.getTables()).map(({ name }) => name).sort();

test("each migration runs once, and one that fails undoes the whole upgrade", async () => {
  await using db = open();
  await migrate(db, "db", { one: table("a") });
  await expect(migrate(db, "db", { one: table("a"), two: table("b"), three: table("a") })).rejects.toThrow(/exists/);
  expect(await tables(db)).toEqual(["a", "migrations"]);
  await migrate(db, "db", { one: table("a"), two: table("b") });
  expect(await tables(db)).toEqual(["a", "b", "migrations"]);
});

test("a database from a newer version is refused", async () => {
  await using db = open();
  await migrate(db, "db", { one: table("a"), two: table("b") });
  await expect(migrate(db, "db", { one: table("a") })).rejects.toMatchObject({
    code: "unsupported",
    message: expect.stringContaining("newer Berth"),
  });
});
