// What core counts on, on both databases.
import * as fc from "fast-check";
import { Kysely, type SchemaModule, sql } from "kysely";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { eventsBetween } from "../../src/core/timeline/read.ts";
import { record } from "../../src/core/timeline/record.ts";
import { expireEvents } from "../../src/core/timeline/retention.ts";
import { verifyChain } from "../../src/core/timeline/verify.ts";
import { connectTo, dumpPostgres, migrationsIn, rehearseOnPostgres } from "../../src/server/database-postgres.ts";
import { compareTables, copyTables, listTables } from "../../src/store/copy.ts";
import { databaseNow } from "../../src/store/dialect.ts";
import { toJson } from "../../src/store/json.ts";
import { migrate } from "../../src/store/migrate.ts";
import { objectTable, partOf } from "../../src/store/migrations/columns.ts";
import { MIGRATIONS } from "../../src/store/migrations/index.ts";
import { sqliteDialect } from "../../src/store/sqlite.ts";
import { type Database, hasLabel, isUniqueViolation, labelValue, openStore } from "../../src/store/store.ts";
import type { Tables } from "../../src/store/tables.ts";
import { startPostgres, type TestPostgres } from "../harness/postgres.ts";
import { scratchFile } from "../harness/stores.ts";

const SEEDED = { seed: 13, numRuns: 40 };
const by = { projectId: "p", actor: "key:test" };
const project = { view: "project", id: "p", projectId: "p" } as const;
const awkward = fc.constantFrom(
  "\0",
  "\x01",
  "\x02",
  "\ud800",
  "\\",
  "\\u0000",
  '"',
  "'",
  "%",
  "a",
  "B",
  "-",
  "é",
  "😀",
);
const anyText = fc.string({ unit: fc.oneof(awkward, fc.string({ unit: "binary", maxLength: 1 })) });

let postgres: TestPostgres;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres[Symbol.asyncDispose]());

const EMPTY = {
  SQLite: async () => new Kysely<Tables>({ dialect: sqliteDialect(":memory:") }),
  PostgreSQL: async () => connectTo(await postgres.createDatabase()),
};

async function prepare(db: Database, migrations = MIGRATIONS): Promise<Database> {
  await migrate(db, "db", migrations);
  await db.insertInto("projects").values({ id: "p", name: "p", createdAt: 0 }).execute();
  return db;
}

const found = async (db: Database, filter: object) =>
  (await Array.fromAsync(eventsBetween(db, project, filter, { after: 0, through: 1e9 }))).map(({ cursor }) => cursor);

describe.for(["SQLite", "PostgreSQL"] as const)("on %s", (kind) => {
  let db: Database;
  beforeAll(async () => void (db = await prepare(await EMPTY[kind]())));
  afterAll(() => db.destroy());

  test("each migration runs once, one that fails undoes the whole upgrade, and a newer database is refused", async () => {
    await using fresh = await EMPTY[kind]();
    const table = (name: string) => (schema: SchemaModule) =>
      schema.createTable(name).addColumn("id", "text").execute();
    const tables = async () => (await fresh.introspection.getTables()).map(({ name }) => name).sort();
    await migrate(fresh, "db", { one: table("a") });
    await expect(migrate(fresh, "db", { one: table("a"), two: table("b"), three: table("a") })).rejects.toThrow(
      /exists/,
    );
    expect(await tables()).toEqual(["a", "migrations"]);
    await migrate(fresh, "db", { one: table("a"), two: table("b") });
    expect(await tables()).toEqual(["a", "b", "migrations"]);
    await expect(migrate(fresh, "db", { one: table("a") })).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringContaining("newer Berth"),
    });
  });

  test("any text comes back as it went in, in the order of its bytes", async () => {
    const property = fc.asyncProperty(fc.array(anyText, { minLength: 1 }), async (texts) => {
      const ids = [...new Set(texts.map((text) => text.toWellFormed()))];
      await db.deleteFrom("inTransit").execute();
      const insert = db.insertInto("inTransit").values(texts.map((id) => ({ id })));
      await insert.onConflict((conflict) => conflict.doNothing()).execute();
      const rows = await db.selectFrom("inTransit").select("id").where("id", "in", texts).orderBy("id").execute();
      expect(rows.map(({ id }) => id)).toEqual(ids.sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b))));
    });
    await fc.assert(property, SEEDED);
  });

  test("a label is found by its value, whatever it and its neighbours hold", async () => {
    const property = fc.asyncProperty(anyText, anyText, async (wanted, other) => {
      const value = wanted.toWellFormed();
      const { rows } = await sql`
        select ${labelValue("a.b/c")} as value, ${hasLabel(`a.b/c=${value}`)} as equal, ${hasLabel("a")} as absent
        from (select ${toJson({ other, "a.b/c": value })} as labels) one`.execute(db);
      expect(rows).toEqual([{ value, equal: 1, absent: 0 }]);
    });
    await fc.assert(property, SEEDED);
  });

  test("numbers are numbers, of 53 bits, and a whole column can be compared with any", async () => {
    const big = Number.MAX_SAFE_INTEGER;
    await db.insertInto("ledgerGaps").values({ takenAt: big }).execute();
    const { rows } = await sql<{ now: number }>`
      select max("takenAt") as most, sum("takenAt") as sum, count(*) as count, ${0.1} as alone, ${databaseNow(db)} as now
      from "ledgerGaps" where "takenAt" > ${0.5} and "takenAt" < ${Infinity} and "takenAt" < ${1e30}`.execute(db);
    expect(rows).toEqual([{ most: big, sum: big, count: 1, alone: 0.1, now: expect.closeTo(Date.now(), -6) }]);
  });

  test("nothing is in an empty list", async () => {
    const all = db.selectFrom("projects").select("id");
    expect(await all.where("id", "in", []).execute()).toEqual([]);
    expect(await all.where("id", "not in", []).execute()).toEqual([{ id: "p" }]);
  });

  test("a name that is taken is told from other faults, and takes its whole transaction back", async () => {
    const add = (each: Database, id: string, name: string) =>
      each.insertInto("projects").values({ id, name, createdAt: 0 }).execute();
    const twice = db.transaction().execute((each) => add(each, "q", "q").then(() => add(each, "r", "p")));
    expect(await twice.catch(isUniqueViolation)).toBe(true);
    expect(await record(db, { ...by, projectId: "q" }, { kind: "a.b" }).catch(isUniqueViolation)).toBe(false);
    expect(await db.selectFrom("projects").select("id").execute()).toEqual([{ id: "p" }]);
  });

  test("queries that nobody waits for take effect in the order that they were asked", async () => {
    const read = () => db.selectFrom("projects").select("createdAt").executeTakeFirstOrThrow();
    const write = (each: Database, createdAt: number) => each.updateTable("projects").set({ createdAt }).execute();
    const steps = Array.from({ length: 30 }, (_, n) => {
      const written = n % 2 ? write(db, n) : db.transaction().execute((each) => write(each, n));
      return Promise.all([read(), read(), written]).then(([one, other]) => [one.createdAt, other.createdAt]);
    });
    expect(await Promise.all(steps)).toEqual(steps.map((_, n) => [n, n]));
  });

  test("events are found by words, paths and tags, until they expire", async () => {
    const long = "x".repeat(5000);
    for (const text of ["Café NOT src/app.ts 找不到文件", `app src ${long}`, "ΟΔΟΣ snake_case"])
      await record(db, by, { kind: "note.made", data: { text } });
    await record(db, by, { kind: "step.failed", data: { text: "cafe" } });
    const [first = "", second, third, fourth] = await found(db, {});
    const searches = ["cafe not", '"src/app.ts', "文件", "app src", long, "οδος case", "caf*", "app.ts/src", "*"];
    expect(await Promise.all(searches.map((search) => found(db, { search })))).toEqual([
      [first],
      [first],
      [first],
      [first, second],
      [second],
      [third],
      [],
      [],
      [],
    ]);
    expect(await found(db, { search: "CAFE", kind: ["step", "other"], failed: true })).toEqual([fourth]);
    await fc.assert(
      fc.asyncProperty(anyText, async (text) => {
        await record(db, by, { kind: "note.made", data: { text: `x${text}` } });
        expect((await found(db, { search: `x${text}` })).at(-1)).toBe((await found(db, {})).at(-1));
      }),
      SEEDED,
    );
    expect(await verifyChain(db, project)).toMatchObject({ intact: true, events: 44 });
    await expireEvents(db, Infinity);
    expect((await sql`select rowid from "eventIndex"`.execute(db)).rows).toEqual([]);
  });
});

test("servers that start at once migrate once, lose no update, and a reader that follows their events misses none", async () => {
  const url = await postgres.createDatabase();
  await using held = new AsyncDisposableStack();
  const servers = (await Promise.all([1, 2, 3].map(() => openStore(url)))).map((store) => held.use(store).db);
  const { db: reader } = held.use(await openStore(url));
  const projects = servers.map((_, n) => ({ id: `p${n}`, name: `p${n}`, createdAt: 0 }));
  await reader.insertInto("projects").values(projects).execute();

  const count = async (db: Database, projectId: string) => {
    const { createdAt } = await db.selectFrom("projects").selectAll().where("id", "=", "p0").executeTakeFirstOrThrow();
    await record(db, { ...by, projectId }, { kind: "step.done" });
    await db
      .updateTable("projects")
      .set({ createdAt: createdAt + 1 })
      .where("id", "=", "p0")
      .execute();
  };
  const alone = (db: Database) =>
    db.updateTable("projects").set({ createdAt: sql`"createdAt" + 1` }).where("id", "=", "p0").execute();
  const writes = servers.flatMap((db, n) =>
    Array.from({ length: 20 }, () => [db.transaction().execute((each) => count(each, `p${n}`)), alone(db)]).flat(),
  );
  const seen = [0];
  while (seen.at(-1) !== 60) {
    const news = reader
      .selectFrom("events")
      .select("seq")
      .where("seq", ">", seen.at(-1) ?? 0);
    seen.push(...(await news.orderBy("seq").execute()).map(({ seq }) => seq));
  }
  await Promise.all(writes);
  expect(seen).toHaveLength(61);
  expect(await reader.selectFrom("projects").select("createdAt").where("id", "=", "p0").execute()).toEqual([
    { createdAt: 120 },
  ]);
});

test("an upgrade's trial run leaves PostgreSQL as it was", async () => {
  const url = await postgres.createDatabase();
  await rehearseOnPostgres(url);
  await using db = await connectTo(url);
  expect(await migrationsIn(db)).toEqual([]);
  await sql`create table machines (id text)`.execute(db);
  await expect(rehearseOnPostgres(url)).rejects.toThrow('"machines" already exists');
});

test("a table that nobody listed is copied there and back, with its counter, and a difference is found", async ({
  onTestFinished,
}) => {
  MIGRATIONS["999-next"] = (schema) =>
    objectTable(schema, "aNew")
      .addColumn("projectId", "text", partOf("projects"))
      .addColumn("bytes", "blob")
      .addColumn("share", "real")
      .execute();
  onTestFinished(() => {
    delete MIGRATIONS["999-next"];
  });
  const add = (db: Database, id: string) =>
    sql`insert into "aNew" (id, "createdAt", "projectId", bytes, share)
      values (${id}, ${1.5}, 'p', ${Uint8Array.of(0, 255)}, ${1 / 3}) returning seq`.execute(db);
  await using sqlite = await prepare(await EMPTY.SQLite());
  for (let n = 1; n <= 401; n++) await add(sqlite, `\0${n}`);
  await sql`delete from "aNew" where seq = 401`.execute(sqlite);

  const [url, file, tables] = [await postgres.createDatabase(), await scratchFile(), await listTables(sqlite)];
  await using there = (await openStore(url)).db;
  await there.transaction().execute((to) => copyTables(sqlite, to, tables));
  await dumpPostgres(url, file);
  await using back = (await openStore(file)).db;
  for (const db of [there, back]) {
    const compare = () => db.transaction().execute((each) => compareTables(sqlite, each, tables));
    expect(await compare()).toEqual({ rows: 401, differing: [] });
    await sql`update "aNew" set share = 0.3 where seq = 400`.execute(db);
    expect((await compare()).differing).toEqual(["aNew"]);
    expect((await add(db, "next")).rows).toEqual([{ seq: 402 }]);
  }
});
