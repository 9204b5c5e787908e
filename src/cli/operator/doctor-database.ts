import { BerthError } from "../../contract/errors.ts";
import { type Finding, fail, ok } from "../../host/requirements/findings.ts";
import type { Home } from "../../lib/home.ts";
import { migrationsOf, postgresUrlOf } from "../../server/database.ts";
import { refuseNewer } from "../../server/database-file.ts";
import { describePostgres } from "../../store/postgres/address.ts";

/** Nothing for a home on SQLite. */
export async function examineDatabase(home: Home): Promise<Finding[]> {
  try {
    const url = postgresUrlOf(home);
    if (url === undefined) return [];
    refuseNewer(describePostgres(url), await migrationsOf(home));
    return [ok("database", describePostgres(url))];
  } catch (error) {
    if (error instanceof BerthError) return [fail("database", error.message, error.hint)];
    throw error;
  }
}
