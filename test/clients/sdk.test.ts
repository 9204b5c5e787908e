import { createHash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { expect } from "vitest";
import { test } from "../harness/index.ts";

test("exec takes input of any size and kind, and can return exact bytes", async ({ machine }) => {
  expect((await machine.exec("cat", { stdin: "é" })).stdout).toBe("é");
  const small = randomBytes(1000);
  expect(small.equals((await machine.exec(["cat"], { stdin: small, encoding: "bytes" })).stdout)).toBe(true);
  const large = randomBytes(5 << 20);
  const digest = `${createHash("sha256").update(large).digest("hex")}  -\n`;
  expect((await machine.exec("sha256sum", { stdin: large })).stdout).toBe(digest);
  expect((await machine.exec("sha256sum", { stdin: Readable.from([large]) })).stdout).toBe(digest);
  expect((await machine.exec("head -c 1 | wc -c", { stdin: large })).stdout).toBe("1\n");
});

test("output past a result's limit is read on from its cursor", async ({ berth, machine }) => {
  const { id, stdout, truncated, cursor } = await machine.exec("printf abcdef", { maxOutput: 4 });
  const rest = await Array.fromAsync((await berth.commands.get(id)).output({ cursor }));
  expect([stdout, truncated, String(Buffer.concat(rest.map(({ data }) => data)))]).toEqual(["abcd", true, "ef"]);
});

test("a handle shows its fields alone, and calls keep them fresh", async ({ berth, machine, server }) => {
  await machine.update({ labels: { team: "web" } });
  await machine.sleep();
  expect(machine).toMatchObject({ state: "asleep", labels: { team: "web" } });
  expect({ ...machine }).toEqual(await (await server.fetch(`/v1/machines/${machine.id}`)).json());
  expect(await berth.machines.getOrCreate({ name: machine.name })).toMatchObject({ created: false });
});

test("files are written, watched, listed, moved and removed", async ({ machine: { files } }) => {
  await files.mkdir("work", { mode: 0o700 });
  const events = files.watch("work");
  expect((await events.next()).value).toMatchObject({ type: "ready" });
  await files.write("work/a b+c%", "hello", { mode: 0o640 });
  for await (const { path } of events) if (path.endsWith("a b+c%")) break;
  await files.symlink("moved", "work/link");
  await files.move("work/a b+c%", "work/moved");
  expect(await files.list("work").toArray()).toMatchObject([{ target: "moved" }, { name: "moved", mode: 0o640 }]);
  expect(await files.readText("work/link", { offset: 1, length: 3 })).toBe("ell");
  await files.remove("work", { recursive: true });
  await expect(files.stat("work")).rejects.toMatchObject({ code: "file_not_found" });
});
