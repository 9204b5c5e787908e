import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openImages } from "../../src/host/images/store.ts";
import { addImage, scratchPool } from "./scratch-pool.ts";

const subvolumes = async (root: string) =>
  (await readdir(join(root, "images"))).filter((name) => !name.startsWith("index."));

test("a name moves to its newest image, and the older one stays, read-only, until it is removed", async () => {
  const pool = await scratchPool();
  const images = openImages(pool.root);
  expect(await images.list()).toEqual([]);
  const older = await addImage(pool.root, "base", "one");
  const newer = await addImage(pool.root, "base", "two");

  expect(await images.find("base")).toEqual(newer);
  expect(await images.find(older.digest)).toEqual(older);
  expect(await readFile(join(images.rootOf(older.digest), "content"), "utf8")).toBe("one");
  await expect(writeFile(join(images.rootOf(older.digest), "content"), "")).rejects.toThrow("EROFS");

  await images.remove(older.digest);
  expect(await images.list()).toEqual([newer]);
  expect(await subvolumes(pool.root)).toEqual([newer.digest]);
});

test("images that are added at once are all kept, and equal content is stored once", async () => {
  const pool = await scratchPool();
  const names = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(names.map((name, index) => addImage(pool.root, name, String(index % 2))));
  expect((await openImages(pool.root).list()).map(({ name }) => name).sort()).toEqual(names);
  expect(await subvolumes(pool.root)).toHaveLength(2);
});

test("a build that fails, or is killed, leaves nothing", async () => {
  const pool = await scratchPool();
  const images = openImages(pool.root);
  await expect(images.add({ name: "base", fill: () => Promise.reject(new Error("no mirror")) })).rejects.toThrow(
    "no mirror",
  );
  expect(await subvolumes(pool.root)).toEqual([]);

  const script = `const { openImages } = await import(process.argv[1]);
    await openImages(process.argv[2]).add({ name: "base", fill: () => new Promise(() => setInterval(console.log, 10)) });`;
  const store = join(import.meta.dirname, "../../src/host/images/store.ts");
  const builder = spawn(process.execPath, ["--input-type=module", "-e", script, store, pool.root]);
  await once(builder.stdout, "data");
  const image = await addImage(pool.root, "other", "one");
  const whileBuilding = await subvolumes(pool.root);
  builder.kill("SIGKILL");
  await once(builder, "close");
  expect(whileBuilding).toContainEqual(expect.stringMatching(/^draft-\w+$/));

  await addImage(pool.root, "other", "one");
  expect(await images.find("base")).toBeUndefined();
  expect(await subvolumes(pool.root)).toEqual([image.digest]);
});

test("an index from a newer Berth is refused, and no image is deleted", async () => {
  const pool = await scratchPool();
  const image = await addImage(pool.root, "base", "one");
  await writeFile(join(pool.root, "images/index.json"), '{"version":2,"images":[]}');
  await expect(addImage(pool.root, "base", "two")).rejects.toThrow("not in format 1");
  expect(await subvolumes(pool.root)).toEqual([image.digest]);
});

test("neither a name nor a digest can be a path", async () => {
  const images = openImages("/nonexistent");
  expect(() => images.rootOf("../disks")).toThrow("not an image's digest");
  await expect(images.add({ name: "../x", fill: async () => {} })).rejects.toThrow("cannot name an image");
});
