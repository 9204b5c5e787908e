import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { Berth } from "@berth/sdk";
import { expect } from "vitest";
import { test } from "../harness/index.ts";

test("a key cannot make one that has more rights than itself", async ({ berth, server }) => {
  await berth.projects.create({ name: "other" });
  const as = async (scope: "operate" | "admin", project?: string) =>
    new Berth({ url: server.url, apiKey: (await berth.keys.create({ scope })).key, project });
  const [operate, admin] = [await as("operate"), await as("admin")];

  await expect(operate.keys.create({ scope: "read" })).rejects.toMatchObject({ code: "forbidden" });
  await expect(admin.keys.create({ scope: "admin", operator: true })).rejects.toMatchObject({ code: "forbidden" });
  await expect(admin.keys.create({ project: "other" })).rejects.toMatchObject({ code: "not_found" });
  await expect(admin.keys.delete("admin")).rejects.toMatchObject({ code: "forbidden" });
  await expect((await as("admin", "other")).whoAmI()).rejects.toMatchObject({ code: "not_found" });

  const made = await admin.keys.create({ scope: "read" });
  const reader = new Berth({ url: server.url, apiKey: made.key });
  expect(await reader.whoAmI()).toMatchObject({ project: "default", scope: "read", operator: false });
  await admin.keys.delete(made.id);
  await expect(reader.whoAmI()).rejects.toMatchObject({ code: "unauthenticated" });
});

test("a key is stored nowhere in the clear, and the home is root's alone", async ({ berth, server }) => {
  const { key } = await berth.keys.create({ name: "once" });
  const files = (await readdir(server.home.root)).filter((name) => /\.(db|db-wal|log)$/.test(name));
  expect(files).toContain("berth.db-wal");
  for (const name of files) {
    const content = await readFile(join(server.home.root, name));
    expect([content.includes(key), content.includes(server.adminKey)], name).toEqual([false, false]);
  }
  for (const path of [server.home.root, server.home.pool, server.home.adminKey, server.home.socket]) {
    expect((await stat(path)).mode & 0o077, path).toBe(0);
  }
});

test("root needs no key on the socket", async ({ server }) => {
  expect(await new Berth({ socketPath: server.home.socket }).whoAmI()).toMatchObject({ operator: true, keyId: null });
});
