import { mkdtemp, rm, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Kysely, sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { JOURNAL, mayCheckpointAside } from "./checkpoints.ts";
import { sqliteDialect } from "./sqlite.ts";

const PAGE = 4096;

test("the journal is folded in while no statement runs, and not by the commit that fills it", async () => {
  const directory = await mkdtemp(join(tmpdir(), "berth-checkpoints-"));
  const path = join(directory, "a #1?.db");
  const db = new Kysely({ dialect: sqliteDialect(path) });
  onTestFinished(() => db.destroy().then(() => rm(directory, { recursive: true, maxRetries: 5 })));
  const pagesIn = async (file: string) => (await stat(file)).size / PAGE;
  async function write(pages: number): Promise<void> {
    for (let done = 0; done < pages; done += 4) await sql`insert into t values (zeroblob(${4 * PAGE}))`.execute(db);
  }
  await sql`create table t (data blob)`.execute(db);

  // Past SQLite's own mark of 1,000 pages, and short of ours.
  await write(JOURNAL.due * 0.4);
  expect([(await pagesIn(`${path}-wal`)) > 1000, await pagesIn(path)]).toEqual([true, 1]);
  await write(JOURNAL.due * 0.6);
  await expect.poll(() => pagesIn(path), { timeout: 25_000 }).toBeGreaterThan(JOURNAL.due / 4);
});

test("an SQLite that cannot checkpoint beside a writer is left to itself", () => {
  expect(["3.9.0", "3.51.2", "3.51.3", "3.100.0"].map(mayCheckpointAside)).toEqual([false, false, true, true]);
});
