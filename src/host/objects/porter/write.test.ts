import { createCipheriv } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { KiB, MiB } from "../../../contract/units.ts";
import type { UploadRef } from "../../interface/objects.ts";
import { CHUNK } from "./cut.ts";
import { readUpload, type Store } from "./read.ts";
import { writeUpload } from "./write.ts";

const noise = (length: number, seed: number): Buffer =>
  createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(length));

function inMemory() {
  const objects = new Map<string, Buffer>();
  const store: Store = {
    address: "s3://test",
    get: async (name, range) => objects.get(name)?.subarray(range?.start, range?.end),
    put: async (name, bytes) => void objects.set(name, bytes),
    list: async (path) =>
      new Map(
        [...objects].flatMap(([name, { length }]) =>
          name.startsWith(path) ? [[name.slice(path.length), length]] : [],
        ),
      ),
  };
  return {
    objects,
    store,
    write: async (id: string, content: Buffer, ...bases: UploadRef[]) => ({
      id,
      folder: "",
      ...(await writeUpload(store, { id, bases }, [content])),
    }),
    read: async (upload: UploadRef) => Buffer.concat(await Array.fromAsync(readUpload(store, upload))),
  };
}

const BASE = Buffer.concat([noise(MiB, 1), Buffer.alloc(MiB), noise(MiB, 2)]);

test("any edit sends about its own size, and reads back from only the packs that it names", async () => {
  const edit = fc.record({ at: fc.nat(BASE.length), removed: fc.nat(300 * KiB), added: fc.nat(300 * KiB) });
  await fc.assert(
    fc.asyncProperty(edit, async ({ at, removed, added }) => {
      const { objects, write, read } = inMemory();
      const edited = Buffer.concat([BASE.subarray(0, at), noise(added, 3), BASE.subarray(at + removed)]);
      const second = await write("b", edited, await write("a", BASE));
      expect(second.sent).toBeLessThan(added + 2 * CHUNK.most);
      const needed = Object.entries(second.packs).flatMap(([id, packs]) => packs.map((pack) => `${id}/${pack}`));
      for (const name of objects.keys()) if (!needed.includes(name) && !name.startsWith("b/root")) objects.delete(name);
      expect((await read(second)).equals(edited)).toBe(true);
    }),
    { seed: 1, numRuns: 15 },
  );
});

test("each object that is missing or cut short is named, and is not drawn on", async () => {
  const { objects, write, read } = inMemory();
  const first = await write("a", BASE);
  for (const [name, bytes] of new Map(objects)) {
    objects.set(name, bytes.subarray(0, -1));
    await expect(read(first)).rejects.toThrow(`${name} does not match its checksum`);
    expect((await read(await write("b", BASE, first))).equals(BASE)).toBe(true);
    objects.delete(name);
    await expect(read(first)).rejects.toThrow(`${name} is missing`);
    objects.set(name, bytes);
  }
});

test("a pack that is mostly unused is let go", async () => {
  const { write } = inMemory();
  const little = BASE.subarray(0, 200 * KiB);
  const second = await write("b", little, await write("a", BASE));
  expect(Object.keys(second.packs)).toContain("a");
  expect(Object.keys((await write("c", little, second)).packs)).not.toContain("a");
});

test("an upload fails if the store does not keep what it was given", async () => {
  const { objects, store } = inMemory();
  const lossy: Store = { ...store, put: async (name, bytes) => void objects.set(name, bytes.subarray(1)) };
  await expect(writeUpload(lossy, { id: "a", bases: [] }, [BASE])).rejects.toThrow("does not read back");
});
