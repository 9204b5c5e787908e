// The database as a file, for work that must not migrate it or wait for its server.
import { existsSync } from "node:fs";
import { open, rm } from "node:fs/promises";
import { backup, DatabaseSync } from "node:sqlite";
import { BerthError } from "../contract/errors.ts";
import { MIGRATIONS } from "../store/migrations/index.ts";

const openToRead = (path: string) => new DatabaseSync(path, { readOnly: true, timeout: 5000 });

export async function removeDatabase(path: string): Promise<void> {
  for (const suffix of ["-wal", "-shm", ""]) await rm(path + suffix, { force: true });
}

/** A private copy as of one instant, page for page, while a server writes or not. */
export async function copyDatabase(from: string, to: string): Promise<void> {
  await removeDatabase(to);
  await using copy = await open(to, "wx", 0o600);
  using source = openToRead(from);
  // In one step: a copy in several starts again at each write.
  await backup(source, to, { rate: 2 ** 31 - 1 });
  await copy.sync();
}

export function appliedMigrations(path: string): string[] {
  if (!existsSync(path)) return [];
  using database = openToRead(path);
  if (!database.prepare("select 1 from sqlite_schema where name = 'migrations'").get()) return [];
  const rows = database.prepare("select name from migrations order by name").all();
  return rows.map((row) => String(row.name));
}

/** `subject` names the home or the back-up that has these migrations. */
export function refuseNewer(subject: string, applied: string[]): void {
  const unknown = applied.find((name) => !(name in MIGRATIONS));
  if (unknown === undefined) return;
  throw new BerthError("unsupported", `${subject} was written by a newer Berth: this one lacks migration ${unknown}`, {
    hint: "nothing was changed; check out the newer Berth, and run that",
  });
}
