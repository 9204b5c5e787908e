import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect } from "vitest";
import type { FileEvent } from "../../src/contract/api/files.ts";
import { PATIENCE, SETTINGS, sh, test } from "./fixtures.ts";

const bytes = (content: string | Uint8Array) => Readable.from([Buffer.from(content)]);

test("a file comes back as it was written, whole or in part", async ({ guest: { files } }) => {
  const data = randomBytes(5 << 20);
  const at = { path: "a/b/data", user: "user" };
  expect(await files.write(at, bytes(data))).toMatchObject({
    path: "/home/user/a/b/data",
    uid: 1000,
    mode: 0o644,
    size: data.length,
  });
  expect(await files.stat({ path: "/home/user/a", follow: false })).toMatchObject({ type: "directory", uid: 1000 });
  expect((await buffer(await files.read(at))).equals(data)).toBe(true);
  expect(await buffer(await files.read({ ...at, offset: 7, length: 5 }))).toEqual(data.subarray(7, 12));
  expect(String(await buffer(await files.read({ path: "/proc/version" })))).toMatch(/^Linux/);
});

test("a write goes through a link, and keeps the mode and the owner", async ({ guest }) => {
  await sh(guest, "cd /tmp; echo old >real; chown user real; chmod 4750 real; ln -s real link");
  expect(await guest.files.write({ path: "/tmp/link" }, bytes("new"))).toMatchObject({ uid: 1000, mode: 0o4750 });
  expect(await sh(guest, "readlink /tmp/link; cat /tmp/real")).toBe("real\nnew");
});

test("a write that is cut short changes nothing", async ({ guest }) => {
  await sh(guest, "mkdir /tmp/cut; echo old >/tmp/cut/file");
  async function* failing() {
    yield randomBytes(3 << 20);
    throw new Error("the client left");
  }
  for (const path of ["/tmp/cut/file", "/tmp/cut/new/file"]) {
    await expect(guest.files.write({ path }, failing())).rejects.toThrow("the client left");
  }
  await expect.poll(() => sh(guest, "ls -A /tmp/cut; cat /tmp/cut/file"), PATIENCE).toBe("file\nold");
});

test("each failure has its own code, and a FIFO or a device hangs nothing", async ({ guest }) => {
  const { files } = guest;
  await sh(guest, "mkfifo /tmp/fifo; mkdir /tmp/small; mount -t tmpfs -o size=64k none /tmp/small; touch /tmp/small/x");
  const failures = {
    file_not_found: [() => files.read({ path: "/missing" }), () => files.move({ from: "/missing", to: "/tmp/x" })],
    invalid_argument: [
      ...["/tmp/fifo", "/dev/zero", "/tmp"].flatMap((path) => [
        () => files.read({ path }),
        () => files.write({ path }, bytes("x")),
      ]),
      () => files.readTree({ path: "/etc/passwd" }),
      () => files.remove({ path: "/", recursive: true }),
    ],
    permission_denied: [() => files.write({ path: "/.berth/x" }, bytes("x"))],
    conflict: [
      () => files.remove({ path: "/home", recursive: false }),
      () => files.makeDirectory({ path: "/etc/passwd" }),
    ],
    disk_full: [
      () => files.write({ path: "/tmp/small/big" }, bytes(randomBytes(8 << 20))),
      async () => files.writeTree({ path: "/tmp/small" }, await files.readTree({ path: "/.berth/lib" })),
    ],
  };
  for (const [code, calls] of Object.entries(failures)) {
    for (const call of calls) await expect(call(), String(call)).rejects.toMatchObject({ code });
  }
  await guest.configure({ ...SETTINGS, files: [{ path: "/tmp/small/x", content: "x".repeat(100_000) }] });
  expect(await sh(guest, "ls /tmp/small | grep -c -e big -e berth-new || true; wc -c </tmp/small/x")).toBe("0\n0");
});

test("a directory is listed in pages, odd names too, and can be moved and removed", async ({ guest }) => {
  const { files } = guest;
  await sh(
    guest,
    "mkdir /tmp/many; cd /tmp/many; touch $(seq -w 25) $'z\\xff'; touch -d @99999999999999 01; ln -s 01 link",
  );
  const names: string[] = [];
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const page = await files.list({ path: "/tmp/many", limit: 10, cursor });
    names.push(...page.items.map(({ name, target }) => (target ? `${name}>${target}` : name)));
    cursor = page.nextCursor;
  }
  expect([names.length, ...names.slice(-3)]).toEqual([27, "25", "link>01", "z\ufffd"]);
  expect(await files.makeDirectory({ path: "/tmp/d/e", mode: 0o700 })).toMatchObject({ mode: 0o700 });
  expect(await files.move({ from: "/tmp/many", to: "/dev/shm/other/many" })).toMatchObject({ type: "directory" });
  await files.remove({ path: "/dev/shm/other", recursive: true });
  expect(await sh(guest, "ls -A /dev/shm; test ! -e /tmp/many")).toBe("");
});

test("a tree keeps its modes and links, and belongs to the user who unpacks it", async ({ guest }) => {
  await sh(
    guest,
    `mkdir -p /tmp/tree/locked; cd /tmp/tree; echo a >locked/${"n".repeat(150)}; seq 999 >run; chmod 751 run
    touch -d @1000000 run; ln -s /etc/passwd link; ln run hard; chown -hR 77 .; chmod 555 locked`,
  );
  const tar = await buffer(await guest.files.readTree({ path: "/tmp/tree" }));
  await guest.files.writeTree({ path: "/tmp/copy", user: "user" }, bytes(tar));
  const survey = (root: string) =>
    sh(guest, `cd ${root}; find . -printf '%p %y %m %n %l\\n' | sort; stat -c %Y run; cat locked/*`);
  expect(await survey("/tmp/copy")).toBe(await survey("/tmp/tree"));
  expect(await sh(guest, "find /tmp/copy ! -user user")).toBe("");
  expect(await sh(guest, "grep CapAmb /proc/self/status", { user: "user" })).toMatch(/\s0+$/);

  await guest.files.writeTree({ path: "/tmp/empty" }, bytes(Buffer.alloc(1024)));
  for (const broken of [tar.subarray(0, 512), tar.subarray(0, 700), Buffer.of(), Buffer.alloc(2 << 20, "junk")]) {
    await expect(guest.files.writeTree({ path: "/tmp/bad" }, bytes(broken))).rejects.toMatchObject({
      code: "invalid_archive",
    });
  }
});

test("a watch follows new directories, and ends with its own", async ({ guest }) => {
  await sh(guest, "mkdir /tmp/watched");
  const events: FileEvent[] = [];
  const watch = await guest.files.watch({ path: "/tmp/watched", recursive: true }, new AbortController().signal);
  const ended = (async () => {
    for await (const event of watch) events.push(event);
  })();
  const path = "/tmp/watched/a/b/file";
  await guest.files.write({ path }, bytes("x"));
  await expect.poll(() => events, PATIENCE).toContainEqual({ type: "created", path });
  await sh(guest, `echo y >>${path}; rm -r /tmp/watched`);
  await ended;
  expect(events).toEqual(
    expect.arrayContaining([
      { type: "changed", path },
      { type: "removed", path },
    ]),
  );
  expect([events[0]?.type, events.at(-1)]).toEqual(["ready", { type: "removed", path: "/tmp/watched" }]);
});
