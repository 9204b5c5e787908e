import { Kysely, sql } from "kysely";
import { BerthError } from "../../contract/errors.ts";
import { migrate } from "../migrate.ts";
import type { Database, Store } from "../store.ts";
import type { Tables } from "../tables.ts";
import { describePostgres } from "./address.ts";
import { openConnections } from "./connections.ts";
import { postgresDialect } from "./driver.ts";

const LIMITS = { idle: 20_000, lock: 45_000 };
const ANSWER_MS = 60_000;
const OLDEST_VERSION = 14;

/** For migrations and copies, whose statements take as long as the tables are large. It migrates nothing itself. */
export async function connectPatiently(url: string): Promise<Database> {
  const db = new Kysely<Tables>({ dialect: postgresDialect(openConnections(url), { idle: 120_000, lock: 0 }) });
  try {
    const { rows } = await sql<{ version: number; encoding: string }>`select
      current_setting('server_version_num')::bigint / 10000 as version,
      current_setting('server_encoding') as encoding`.execute(db);
    const { version = 0, encoding } = rows[0] ?? {};
    if (version >= OLDEST_VERSION && encoding === "UTF8") return db;
    throw new BerthError("unsupported", `${describePostgres(url)} has version ${version} and encoding ${encoding}`, {
      hint: `use PostgreSQL ${OLDEST_VERSION} or later, and a database made with \`createdb -E UTF8 -T template0\``,
    });
  } catch (error) {
    await db.destroy();
    throw error;
  }
}

export async function openPostgres(url: string): Promise<Store> {
  await using migrating = await connectPatiently(url);
  await migrate(migrating, describePostgres(url));

  const connections = openConnections(url, ANSWER_MS);
  const db = new Kysely<Tables>({ dialect: postgresDialect(connections, LIMITS) });
  return {
    db,
    postgres: { connect: () => connections.connect() },
    // A commit returns only once it is on disk.
    flush: async () => undefined,
    async bytes() {
      const { rows } = await sql<{ bytes: number }>`select pg_database_size(current_database()) as bytes`.execute(db);
      return rows[0]?.bytes ?? 0;
    },
    [Symbol.asyncDispose]: () => db.destroy(),
  };
}
