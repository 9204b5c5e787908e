import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { Berth } from "@berth/sdk";
import { expect } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, type TestServer } from "../harness/index.ts";
import { createOutside } from "../network/outside.ts";
import { busyboxOf, dockerArchive, type Entry, ociArchive, tar } from "./archives.ts";

const { test, host, directory } = await createOutside();

const drafts = async (server: TestServer) =>
  (await readdir(join(server.home.pool, "images"))).filter((name) => name.startsWith("draft"));
const names = async (berth: Berth) => (await berth.images.list().toArray()).map((image) => image.name);

test("a busybox-only tarball runs commands, files, snapshots, exports and the gateway", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  await writeFile(join(cli.cwd, "root.tgz"), gzipSync(tar(await busyboxOf(server))));
  const image = await cli.json("image", "import", "root.tgz", "tiny");
  expect(image).toMatchObject({ name: "tiny", source: "archive" });
  expect(await cli.ok("image", "ls")).toMatch(/^tiny +[0-9a-f]{12} .* archive$/m);

  const tiny = await berth.machines.create({ name: "small", image: image.digest.slice(0, 12), allow: [host("www")] });
  const said = async (script: string) => (await tiny.exec(script)).stdout.trimEnd();
  expect(await said("pwd; id -un; echo kept >/tmp/note; ls /bin/bash /lib /usr/lib")).toBe("/root\nroot");
  expect(await said(`wget -qO- http://${host("www")}/`)).toBe("hello");
  expect(await said('cat "$SSL_CERT_FILE"')).toContain((await said("cat /etc/berth/ca.crt")).slice(0, 400));
  expect(await said("grep -c BEGIN /etc/berth/ca.crt")).not.toBe("0");

  const snapshot = await tiny.snapshot("mark");
  await tiny.files.write("/tmp/note", "changed");
  expect(await tiny.diff().toArray()).toMatchObject([{ path: "/tmp/note" }]);
  await tiny.rollback(snapshot, { snapshotFirst: false });
  await tiny.archive();
  const copy = await berth.machines.import(tiny.exportStream(), { name: "copy" });
  expect((await copy.exec("cat /tmp/note")).stdout).toBe("kept\n");
  await copy.delete();

  const inUse = (by: string) => ({ code: "in_use", message: expect.stringContaining(by) });
  await expect(berth.images.delete("tiny")).rejects.toMatchObject(inUse('machine "small"'));
  await tiny.delete();
  await expect(berth.images.delete(image.digest)).rejects.toMatchObject(inUse('("mark")'));
  await expect(berth.images.delete("debian-13")).rejects.toMatchObject(inUse("the server itself"));
  await berth.snapshots.delete(snapshot.id);
  await cli.ok("image", "rm", "tiny");
  expect(await names(berth)).toEqual(["debian-13"]);
  expect(await readdir(join(server.home.pool, "images"))).not.toContain(image.digest);
});

test("saved images keep their layers' order, their deletions and their ENV", async ({ server, berth }) => {
  const shop = {
    layers: [
      [...(await busyboxOf(server)), { name: "old" }, { name: "version", data: "1" }, { name: "etc/profile.d/a.sh" }],
      [
        { name: ".wh.old" },
        { name: "version", data: "2" },
        { name: "opt/bin/greet", data: '#!/bin/sh\necho "$GREETING $SIZE $HOME"' },
        { name: "etc/profile", data: "PATH=/bin; . /etc/profile.d/00-berth-image.sh" },
      ],
    ],
    config: {
      Env: ["PATH=/opt/bin:/bin", "GREETING=a=$b", "SIZE=small", "HOME=/app"],
      User: "app",
      WorkingDir: "/app",
    },
  };
  const both = dockerArchive({ "team/shop:2": shop, "other:1": { layers: [[{ name: "file" }]] } });
  await expect(berth.images.import(both)).rejects.toMatchObject({
    hint: expect.stringContaining("team/shop:2, other:1"),
  });
  const stages: string[] = [];
  const saved = await berth.images.import(both, { name: "team/shop:2", onProgress: ({ stage }) => stages.push(stage) });
  expect(stages).toEqual(expect.arrayContaining(["unpacking", expect.stringContaining("--cwd /app")]));
  const oci = await berth.images.import(zstdCompressSync(ociArchive(shop)), { name: "same" });
  expect(oci.digest).toBe(saved.digest);

  const machine = await berth.machines.create({ image: "team/shop:2", env: { SIZE: "large" } });
  expect((await machine.exec(["greet"])).stdout).toBe("a=$b large /root\n");
  expect((await machine.exec("cat /version; ls /old; sh -lc greet")).stdout).toBe("2a=$b large /root\n");
  await machine.files.write("/.berth-image.json", "damaged");
  expect((await machine.exec("echo $SIZE$GREETING")).stdout).toBe("large\n");

  // The other name keeps the files.
  await berth.images.delete("same");
  await expect(berth.images.delete("team/shop:2")).rejects.toMatchObject({ code: "in_use" });
  await machine.delete();
  await berth.environments.build({ name: "shop", image: "team/shop:2", setup: ["greet"] });
  await expect(berth.images.delete("team/shop:2")).rejects.toThrow('environment "shop"');
  await berth.environments.delete("shop");
  const newer = await berth.images.import(dockerArchive({ "team/shop:2": { layers: [[{ name: "file" }]] } }));
  expect(newer).toMatchObject({ name: "team/shop:2" });
  await berth.images.delete("team/shop:2");
  expect(await names(berth)).toEqual(["debian-13"]);
});

test("nothing in an archive reaches outside its image", async ({ server, berth }) => {
  const outside = join(directory, "outside");
  await mkdir(outside);
  await writeFile(join(outside, "precious"), "mine");
  const entries: Entry[] = [
    { name: "out", type: "symlink", to: outside },
    { name: "out/through-link" },
    { name: `../../../../../../../..${outside}/climbed` },
    ...["etc", "proc", ".berth"].map((name): Entry => ({ name, type: "symlink", to: outside })),
    { name: ".berth-image.json", type: "symlink", to: `${outside}/precious` },
    { name: "disk", type: "block" },
    { name: "port", type: "character" },
    { name: "su", mode: 0o4755 },
  ];
  const archive = ociArchive({ layers: [entries], config: { Env: ["PATH=/bin"] } });
  const image = await berth.images.import(archive, { name: "odd" });
  const linked = tar([{ name: "stolen", type: "hardlink", to: `${outside}/precious` }]);
  await expect(berth.images.import(linked, { name: "odd" })).rejects.toMatchObject({ code: "invalid_archive" });

  expect([await readdir(outside), await readFile(join(outside, "precious"), "utf8")]).toEqual([["precious"], "mine"]);
  const root = join(server.home.pool, "images", image.digest);
  expect(await run("find", [root, "-type", "b,c", "-o", "-perm", "-4000", "-printf", "%P"])).toBe("su");
  const asUser = ["--reuid=65534", "--regid=65534", "--clear-groups", "stat", join(root, "su")];
  await expect(run("setpriv", asUser)).rejects.toThrow("Permission denied");
  await berth.images.delete("odd");
});

test("berth works inside an image that has no shell and no C library", async ({ berth }) => {
  await berth.images.import(tar([{ name: "data" }]), { name: "bare" });
  const bare = await berth.machines.create({ image: "bare" });
  expect(await bare.exec(["berth", "checkpoint", "save", "7"])).toMatchObject({ exitCode: 0, stdout: "1\n" });
  await bare.delete();
  await berth.images.delete("bare");
});

test("what cannot be an image is refused with its cause, and leaves nothing", async ({ server, berth }) => {
  const plain = tar([{ name: "file", data: Buffer.alloc(4096) }]);
  const foreign = Buffer.concat([Buffer.from("\x7fELF"), Buffer.alloc(14), Buffer.from([243, 0])]);
  const altered = dockerArchive({ "a:1": { layers: [[{ name: "file", data: "original" }]] } });
  altered.write("replaced", altered.indexOf("original"));
  const zeros = [{ name: "zeros", data: Buffer.alloc(48 << 20) }];
  const cases: [Uint8Array, string, string][] = [
    [Buffer.alloc(0), "invalid_archive", "it is empty"],
    [Buffer.from("a note, and not an image\n".repeat(50)), "invalid_archive", "not a tar archive"],
    [plain.subarray(0, 2000), "invalid_archive", "cut short"],
    [gzipSync(plain).subarray(0, -12), "invalid_archive", "cut short"],
    [altered, "invalid_archive", "igest"],
    [tar([{ name: "rootfs/etc/a" }, { name: "rootfs/bin/a" }]), "invalid_archive", 'inside the directory "rootfs"'],
    [tar([{ name: "file", uid: 2_000_000 }]), "invalid_archive", "belongs to 2000000"],
    [tar([{ name: "bin/sh", data: foreign }]), "unsupported", "linux/riscv64"],
    [ociArchive({ layers: [[{ name: "file" }]], architecture: "s390x" }), "unsupported", "linux/s390x"],
    [zstdCompressSync(tar(zeros)), "too_large", "more than 1"],
    [ociArchive({ layers: [[{ name: "file" }], zeros] }), "too_large", "more than 1"],
  ];
  for (const [file, code, cause] of cases) {
    await expect.soft(berth.images.import(file, { name: "bad", maxSize: "1M" }), cause).rejects.toMatchObject({
      code,
      message: expect.stringContaining(cause),
    });
  }
  await expect(berth.images.import(plain)).rejects.toMatchObject({ code: "invalid_argument", field: "name" });
  await expect(berth.images.import(plain, { name: "debian-13" })).rejects.toThrow("Berth's own images");
  await expect(berth.images.build("windows")).rejects.toMatchObject({ hint: expect.stringContaining("ubuntu-24.04") });
  await expect(berth.images.build("debian-13", { mirror: `file://${directory}/no-mirror` })).rejects.toThrow(
    /cannot build the image debian-13: mmdebstrap failed.*no-mirror/s,
  );

  const admin = new Berth({ url: server.url, apiKey: (await berth.keys.create({ scope: "admin" })).key });
  for (const attempt of [
    () => admin.images.import(plain, { name: "mine" }),
    () => admin.images.pull("localhost:1/mine"),
    () => admin.images.build("agents"),
    () => admin.images.delete("debian-13"),
  ])
    await expect(attempt()).rejects.toMatchObject({ code: "forbidden" });
  expect([await names(berth), await drafts(server)]).toEqual([["debian-13"], []]);
});

test("an upload that is cancelled, or whose server is killed, leaves nothing", async ({ server, berth }) => {
  async function* stalled() {
    yield Buffer.alloc(4096);
    await new Promise(() => undefined);
  }
  const cancel = new AbortController();
  for (const end of [async () => cancel.abort(), () => server.crash()]) {
    const signal = cancel.signal.aborted ? undefined : cancel.signal;
    const failed = expect(berth.images.import(stalled(), { name: "half", signal })).rejects.toThrow();
    await expect.poll(() => drafts(server), PATIENCE).toHaveLength(2);
    await end();
    await failed;
    await expect.poll(() => drafts(server), PATIENCE).toEqual([]);
  }
});
