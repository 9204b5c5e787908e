import { type Kysely, sql } from "kysely";
import { BerthError } from "../contract/errors.ts";
import { MIGRATIONS } from "./migrations/index.ts";
import type { Tables } from "./tables.ts";

/**
 * Applies the missing migrations in one transaction, `db`'s if it is one, so that a failure leaves the database as it
 * was. Transactions run one at a time, so of several servers that start at once, the first does the work.
 */
export async function migrate(db: Kysely<Tables>, name: string, migrations = MIGRATIONS): Promise<void> {
  if (!db.isTransaction) return db.transaction().execute((transaction) => migrate(transaction, name, migrations));
  await sql`create table if not exists migrations (name text primary key, "appliedAt" bigint not null)`.execute(db);
  const applied = (await db.selectFrom("migrations").select("name").execute()).map((row) => row.name);
  const unknown = applied.find((migration) => !(migration in migrations));
  if (unknown) {
    throw new BerthError("unsupported", `${name} was written by a newer Berth: this one lacks migration ${unknown}`, {
      hint: "run the newer Berth, or restore a back-up that this version made",
    });
  }
  for (const [migration, apply] of Object.entries(migrations)) {
    if (applied.includes(migration)) continue;
    await apply(db.schema, db);
    await db.insertInto("migrations").values({ name: migration, appliedAt: Date.now() }).execute();
  }
}
