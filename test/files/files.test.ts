import { createHash, randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { GiB, MiB } from "../../src/contract/units.ts";
import { run } from "../../src/lib/programs.ts";
import { memoryOf } from "../harness/host.ts";
import { PATIENCE, sh, test } from "../harness/index.ts";

test("files can be written, read, described, listed, moved and removed", async ({ machine: { files } }) => {
  const name = "dir/a b\n&?#%é.txt";
  expect(await files.write(name, "0123456789", { mode: 0o640 })).toMatchObject({
    path: `/root/${name}`,
    size: 10,
    mode: 0o640,
    uid: 0,
  });
  expect(await files.readText(name, { offset: 2, length: 3 })).toBe("234");
  expect(await files.write(name, "")).toMatchObject({ size: 0, mode: 0o640 });
  expect(await files.write("mine", "x", { user: "user" })).toMatchObject({ path: "/home/user/mine", uid: 1000 });

  await files.mkdir("dir/sub");
  await files.move(name, "dir/moved");
  expect((await files.list("dir").toArray()).map(({ name, type }) => `${name} ${type}`)).toEqual([
    "moved file",
    "sub directory",
  ]);
  await expect(files.move("dir/moved", "dir/sub")).rejects.toMatchObject({ code: "conflict", field: "to" });
  await expect(files.write("new/", "x")).rejects.toMatchObject({ code: "invalid_argument" });
  await expect(files.remove("dir")).rejects.toMatchObject({ message: expect.stringContaining("/root/dir") });
  await files.remove("dir", { recursive: true });
  await expect(files.stat("dir")).rejects.toMatchObject({ code: "file_not_found" });
  await expect(files.read("/etc")).rejects.toMatchObject({ code: "invalid_argument" });
});

test("a link is followed inside the machine, never on the host", async ({ machine, server }) => {
  await sh(machine, `ln -s ${server.home.adminKey} key; ln -s /etc/hostname name`);
  await expect(machine.files.read("key")).rejects.toMatchObject({ code: "file_not_found" });
  expect(await machine.files.readText("../../../root/name")).toBe(`${machine.name}\n`);
});

test("an upload that is cut short leaves the old file, and nothing else", async ({ machine }) => {
  await machine.files.write("dir/note", "old");
  const cut = new AbortController();
  async function* content() {
    yield Buffer.alloc(4 * MiB);
    await expect.poll(() => sh(machine, "cat dir/note"), PATIENCE).toBe("old");
    cut.abort();
    yield Buffer.alloc(1);
  }
  await expect(machine.files.write("dir/note", content(), { signal: cut.signal })).rejects.toThrow();
  await expect.poll(() => sh(machine, "ls -A dir; cat dir/note"), PATIENCE).toBe("note\nold");
});

test("a slow 1 GiB upload and download complete, and the server's memory stays flat", async ({ machine, server }) => {
  const before = await memoryOf(server.pid());
  let peak = before;
  const block = randomBytes(MiB);
  const [sent, received] = [createHash("sha1"), createHash("sha1")];
  async function dawdle(): Promise<void> {
    await pause(400);
    peak = Math.max(peak, await memoryOf(server.pid()));
  }

  async function* content() {
    for (let index = 0; index < GiB / MiB; index++) {
      const piece = Buffer.from(block);
      piece.writeUInt32LE(index);
      sent.update(piece);
      yield piece;
      if (index % 256 === 100) await dawdle();
    }
  }
  expect(await machine.files.write("big", content())).toMatchObject({ size: GiB });

  let [length, nextPause] = [0, 0];
  for await (const piece of machine.files.stream("big")) {
    received.update(piece);
    length += piece.length;
    if (length < nextPause) continue;
    nextPause += 256 * MiB;
    await dawdle();
  }
  expect([length, received.digest("hex")]).toEqual([GiB, sent.digest("hex")]);
  expect(peak - before).toBeLessThan(150 * MiB);
});

test("a watch reports what changes, also in directories made later", async ({ machine }) => {
  await machine.files.mkdir("watched");
  const seen: string[] = [];
  for await (const { type, path } of machine.files.watch("watched", { recursive: true })) {
    seen.push(`${type} ${path}`);
    if (type === "ready") await machine.files.write("watched/sub/file", "a");
    if (type === "created" && path.endsWith("file")) await sh(machine, "rm -f watched/sub/file");
    if (type === "removed") break;
  }
  expect(seen.join()).not.toMatch(/#|\.berth/);
  expect(seen).toEqual(
    expect.arrayContaining([
      "created /root/watched/sub",
      "created /root/watched/sub/file",
      "removed /root/watched/sub/file",
    ]),
  );
});

test("a tree goes in and comes out with its modes and links", async ({ machine }) => {
  const local = await mkdtemp(join(tmpdir(), "berth-tree-"));
  onTestFinished(() => rm(local, { recursive: true }));
  const make = `mkdir -p in/empty in/sub; cd in; echo run > sub/tool; chmod 750 sub/tool; chmod 700 empty
    echo long > sub/$(printf 'n%.0s' $(seq 200)); ln -s sub/tool relative; ln -s /etc/hostname absolute`;
  await run("sh", ["-ec", make], { cwd: local });
  const describe = "find . -mindepth 1 -printf '%p %y %m %l\\n' | LC_ALL=C sort; cat sub/*";
  const original = (await run("sh", ["-c", describe], { cwd: join(local, "in") })).trimEnd();

  await machine.files.upload(join(local, "in"), "/root/copy");
  expect(await sh(machine, `cd copy; ${describe}`)).toBe(original);
  await machine.files.download("/root/copy", join(local, "out"));
  expect((await run("sh", ["-c", describe], { cwd: join(local, "out") })).trimEnd()).toBe(original);
});
