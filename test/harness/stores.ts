// Stores for tests that need no server.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openStore, type Store } from "../../src/store/store.ts";
import { startPostgres } from "./postgres.ts";

/** A path for a SQLite file, which is removed when the test ends. */
export async function scratchFile(): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), "berth-store-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  return join(directory, "berth.db");
}

/** An empty store, on the database that BERTH_TEST_DATABASE names. It is closed when the test ends. */
export async function openTestStore(): Promise<Store> {
  const postgres = process.env.BERTH_TEST_DATABASE === "postgres" ? await startPostgres() : undefined;
  onTestFinished(async () => postgres?.[Symbol.asyncDispose]());
  const store = await openStore(postgres?.url ?? (await scratchFile()));
  onTestFinished(async () => store[Symbol.asyncDispose]());
  return store;
}
