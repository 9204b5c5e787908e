import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { prepared } from "./prepared.ts";
import { openStore } from "./store.ts";

test("a query is built once, and each call has its own values, as text", async () => {
  let builds = 0;
  const add = prepared((db, request: { id: string; fingerprint: string }) => {
    builds++;
    return db
      .insertInto("requests")
      .values({ ...request, createdAt: 7 })
      .returning(["id", "fingerprint", "createdAt"]);
  });
  const directory = await mkdtemp(join(tmpdir(), "berth-prepared-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  await using store = await openStore(join(directory, "db"));
  expect(await add(store.db, { id: "a", fingerprint: "id" })).toEqual([{ id: "a", fingerprint: "id", createdAt: 7 }]);
  const second = { fingerprint: "'); drop table requests; --", id: "b" };
  expect(await store.db.transaction().execute((db) => add(db, second))).toEqual([{ ...second, createdAt: 7 }]);
  expect(builds).toBe(1);
});
