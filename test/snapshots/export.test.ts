import { randomBytes } from "node:crypto";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { Berth } from "@berth/sdk";
import { expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { writeSections } from "../../src/host/exports/sections.ts";
import { openImages } from "../../src/host/images/store.ts";
import { run } from "../../src/lib/programs.ts";
import { traces } from "../harness/host.ts";
import { PATIENCE, sh, startServer, type TestServer, test } from "../harness/index.ts";

/** The content of each section of an export. */
function sectionsOf(file: Buffer): Buffer[] {
  const plain = zstdDecompressSync(file);
  const sections: Buffer[][] = [[]];
  for (let at = plain.indexOf("\n") + 1; at < plain.length; ) {
    const length = plain.readUInt32BE(at);
    if (length === 0) sections.push([]);
    else sections.at(-1)?.push(plain.subarray(at + 4, at + 4 + length));
    at += 4 + (length || 32);
  }
  return sections.slice(0, -1).map((pieces) => Buffer.concat(pieces));
}

function record(fields: object): Buffer {
  const json = Buffer.from(JSON.stringify(fields));
  return Buffer.concat([Buffer.from(json.length.toString(16).padStart(8, "0"), "hex"), json]);
}
const entry = (type: string, name: string, fields: object = {}): Buffer =>
  record({ type, name, mode: 0o755, uid: 0, gid: 0, mtime: [0, 0], attributes: [], ...fields });
const directory = (name: string, inside: Buffer[] = [], fields: object = {}): Buffer =>
  Buffer.concat([entry("directory", name, fields), ...inside, record({ type: "end" })]);
function file(name: string, content: Buffer, fields: object = {}): Buffer {
  const run = Buffer.alloc(16);
  run.writeUInt32BE(content.length, 12);
  return Buffer.concat([entry("file", name, { size: content.length, ...fields }), run, content, Buffer.alloc(16)]);
}
const disk = (...upper: Buffer[]): Buffer =>
  Buffer.concat([directory("upper", upper), directory("docker"), directory("containerd")]);
const attribute = (name: string, value: string | Buffer) => ({
  attributes: [[name, Buffer.from(value).toString("base64")]],
});

/** An export of a machine on a tiny image that the server then no longer has, and a way to alter it with sound checksums. */
async function tinyExport(server: TestServer) {
  const images = openImages(server.home.pool);
  const { digest } = await images.add({
    name: "tiny",
    fill: (root) => writeFile(join(root, "secret"), randomBytes(8).toString("hex")),
  });
  const machine = await server.berth.machines.create({ name: "tiny", image: "tiny" });
  const whole = await buffer(machine.exportStream());
  await machine.delete();
  await images.remove(digest);
  const [text = Buffer.alloc(0), image = text, own = text] = sectionsOf(whole);
  const manifest = JSON.parse(text.toString());
  async function altered(parts: { manifest?: object; image?: Buffer; disk?: Buffer }): Promise<Buffer> {
    const sections = [
      Buffer.from(JSON.stringify({ ...manifest, ...parts.manifest })),
      parts.image ?? image,
      parts.disk ?? own,
    ];
    return zstdCompressSync(await buffer(writeSections(sections.map((section) => [section]))));
  }
  return { whole, digest, manifest, altered };
}

async function stored(server: TestServer): Promise<string[]> {
  return [...(await traces(server)), ...(await readdir(join(server.home.pool, "images")))];
}

const SETUP = String.raw`mkdir /srv/t; cd /srv/t
echo a > a; chown 70000:1048575 a; chmod 6755 a; ln a b; ln -s /nowhere l; chown -h 5:6 l; mkfifo p; touch $'\xff\n'
truncate -s 1T sparse; echo x | dd of=sparse bs=1M seek=77 conv=notrunc status=none; cp /bin/true cap; mkdir acl; touch acl/before
touch -d '1969-01-01 00:00:00.123456789' a; rm /etc/issue; rm -r /etc/vim; mkdir /etc/vim
cd /var/lib/docker; mkdir layer; mknod layer/gone c 0 0
python3 - <<'END'
import os, struct
os.rename("/etc/skel", "/srv/t/moved")
os.setxattr("layer", "user.overlay.opaque", b"y")
os.chdir("/srv/t")
os.setxattr("cap", "security.capability", struct.pack("<5I", 0x2000001, 1 << 13, 0, 0, 0))
rules = [(1, 7, -1), (2, 5, 70000), (4, 5, -1), (16, 5, -1), (32, 0, -1)]
for kind in "access", "default":
    os.setxattr("acl", "system.posix_acl_" + kind, struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *r) for r in rules))
END`;

const DESCRIBE = `python3 - <<'END'
import os
for top in b"/srv/t", b"/var/lib/docker/layer", b"/etc/vim":
    for path in sorted([top] + [os.path.join(d, n) for d, a, b in os.walk(top) for n in a + b]):
        s = os.lstat(path)
        names = sorted(os.listxattr(path, follow_symlinks=False))
        sizes = os.path.isdir(path) or (s.st_size, s.st_nlink, s.st_blocks > 9999)
        print(path, oct(s.st_mode), s.st_uid, s.st_gid, s.st_mtime_ns, sizes, [(n, os.getxattr(path, n)) for n in names])
END
cd /srv/t; readlink l; head -c 80M sparse | cat - a cap moved/.bashrc | sha256sum; ls -d /etc/{issue,skel}* 2>&1 || true`;

test("a machine moves to a server that lacks its image, and nothing on its disk is lost", async ({ berth, server }) => {
  const settings = { memory: 900 * MiB, env: { A: "b" }, labels: { team: "x" }, sleepAfter: 900 };
  const machine = await berth.machines.create({ name: "mover", ttl: "1h", ...settings });
  await sh(machine, SETUP);
  await sh(
    machine,
    `mkdir box; cp /bin/busybox box; touch box/{gone,kept}; tar -cC box . | docker import - box
    docker run --name cc --network none box /busybox rm /gone; docker commit cc boxed`,
  );
  const before = await sh(machine, DESCRIBE);
  expect(before).toMatch(/user.overlay.opaque/);

  // Its base image is another build, under the same name.
  await using other = await startServer();
  const images = openImages(other.home.pool);
  const rebuilt = await images.add({ name: "debian-13", fill: (root) => mkdir(join(root, "etc")) });
  await images.remove(machine.imageDigest);

  const moved = await other.berth.machines.import(machine.exportStream());
  expect(moved).toMatchObject({ name: "mover", state: "archived", imageDigest: machine.imageDigest, ...settings });
  expect(moved.expiresAt).not.toBeNull();
  expect(await sh(moved, DESCRIBE)).toBe(before);
  expect(await sh(moved, "echo $A; echo more >> /srv/t/a; cat /srv/t/b")).toBe("b\na\nmore");
  expect(await sh(moved, "docker run --network none boxed /busybox ls | grep -x -e gone -e kept")).toBe("kept");
  expect((await images.find("debian-13"))?.digest).toBe(rebuilt.digest);
  expect(await readdir(join(server.home.pool, "snapshots"))).toEqual([]);
}, 400_000);

test("a cut, altered, foreign, newer or hostile file is refused, and leaves nothing", async ({ berth, server }) => {
  const { whole, manifest, altered } = await tinyExport(server);
  const outside = join(server.home.root, "outside");
  await mkdir(outside);
  const plain = zstdDecompressSync(whole).toString("latin1");
  const edited = (from: string, to: string) => zstdCompressSync(Buffer.from(plain.replace(from, to), "latin1"));
  const holding = (...entries: Buffer[]) => altered({ disk: disk(...entries) });
  const x = Buffer.from("x");
  const farAcl = Buffer.from("020000000200070000001000", "hex");
  const cases: [Buffer | Promise<Buffer>, RegExp][] = [
    [Buffer.alloc(0), /not a Berth export/],
    [Buffer.from("plain text"), /not a Berth export/],
    [zstdCompressSync(Buffer.alloc(100)), /not a Berth export/],
    [whole.subarray(0, whole.length >> 1), /cut short/],
    [whole.subarray(0, -1), /cut short/],
    [Buffer.concat([whole, whole]), /goes on after its end/],
    [edited("export 0001", "export 0002"), /format 2/],
    [edited('"name":"tiny"', '"name":"tine"'), /manifest does not match its checksum/],
    [edited("nameserver", "namesurfer"), /disk does not match its checksum/],
    [altered({ manifest: { version: 2 } }), /version 2/],
    [altered({ manifest: { machine: { ...manifest.machine, pids: 1 } } }), /machine.pids/],
    [altered({ manifest: { disk: { bytes: 2 ** 50 } } }), /larger than its own limit/],
    [altered({ image: directory("image") }), /does not match its digest/],
    [altered({ image: directory("image", [file("hole", x, { size: 2 ** 50 })]) }), /unpacks to more/],
    [altered({ image: directory("image", [directory("dev", [entry("device", "sda")])]) }), /device "sda"/],
    [
      altered({ image: directory("image", [directory("d", [], attribute("trusted.overlay.opaque", "y"))]) }),
      /attribute/,
    ],
    [holding(file("../x", x)), /"name" that is not allowed/],
    [holding(directory("..")), /"name" that is not allowed/],
    [holding(entry("symlink", "l", { target: outside }), directory("l", [file("x", x)])), /EEXIST/],
    [holding(entry("symlink", "l", { target: `${outside}/x` }), file("l", x)), /EEXIST/],
    [holding(record({ type: "link", name: "l", to: 0 })), /hard link to nothing/],
    [holding(directory("dev", [entry("device", "null")])), /device "null"/],
    [holding(file("f", x, { uid: 2 ** 20 })), /"uid" that is not allowed/],
    [holding(file("f", x, attribute("system.posix_acl_access", farAcl))), /attribute/],
    [holding(file("f", x, attribute("trusted.overlay.metacopy", ""))), /attribute/],
    [holding(directory("d", [], attribute("trusted.overlay.redirect", "/../x"))), /attribute/],
    [holding(file("bomb", Buffer.alloc(64 * MiB))), /unpacks to more/],
  ];
  const before = await stored(server);
  for (const [bytes, message] of cases) {
    const refusal = { code: "invalid_archive", message: expect.stringMatching(message) };
    await expect(berth.machines.import(await bytes), String(message)).rejects.toMatchObject(refusal);
    expect(await stored(server)).toEqual(before);
  }
  expect(await readdir(outside)).toEqual([]);
});

test("an imported image is its project's alone, and goes with its last machine", async ({ berth, server }) => {
  const { whole, digest, manifest, altered } = await tinyExport(server);
  const huge = { machine: { ...manifest.machine, cpus: 4096, memory: 2 ** 50 } };
  const machine = await berth.machines.import(await altered({ manifest: huge }));
  expect(await machine.resume()).toMatchObject({ state: "running" });
  const digests = async (client: Berth) => (await client.images.list().toArray()).map((image) => image.digest);
  expect(await digests(berth)).toContain(digest);
  // The image is there, so its section is not unpacked.
  const emptied = await altered({ image: directory("image") });
  const twin = await berth.machines.import(emptied, { name: "twin" });
  expect(await berth.snapshots.readText(await twin.snapshot(), "/secret")).toHaveLength(16);

  await berth.projects.create({ name: "other" });
  const stranger = new Berth({ url: server.url, apiKey: server.adminKey, project: "other" });
  expect(await digests(stranger)).not.toContain(digest);
  await expect(stranger.machines.create({ image: digest })).rejects.toMatchObject({ code: "not_found" });
  await expect(stranger.machines.import(emptied)).rejects.toMatchObject({ code: "invalid_archive" });
  await expect(buffer(stranger.machines.ref(machine.id).exportStream())).rejects.toMatchObject({ code: "not_found" });
  for (const each of [await stranger.machines.import(whole), machine, twin]) await each.delete();
  await expect.poll(() => stored(server), PATIENCE).not.toContain(digest);
});

test("a taken name is refused early, a retry makes one machine, and a broken upload leaves nothing", async ({
  berth,
  server,
}) => {
  const { whole, digest, altered } = await tinyExport(server);
  const large = await altered({ manifest: { disk: { bytes: 9 * MiB } }, disk: disk(file("f", randomBytes(8 * MiB))) });
  async function* stalled(): AsyncGenerator<Uint8Array> {
    yield large.subarray(0, 4 * MiB);
    await new Promise(() => undefined);
  }
  const before = await stored(server);
  for (const ending of ["the client leaves", "the server is killed"]) {
    const leave = new AbortController();
    const upload = expect(berth.machines.import(stalled(), { signal: leave.signal })).rejects.toThrow();
    await expect.poll(() => readdir(join(server.home.pool, "disks")), PATIENCE).toHaveLength(1);
    expect(await stored(server)).toContain(digest);
    await (ending === "the client leaves" ? leave.abort() : server.crash());
    await upload;
    await expect.poll(() => stored(server), PATIENCE).toEqual(before);
  }

  const send = async () =>
    (await server.fetch("/v1/imports", { method: "POST", body: whole, headers: { "idempotency-key": "k" } })).json();
  const [first, second] = await Promise.all([send(), send()]);
  expect(first).toMatchObject({ name: "tiny" });
  expect(second).toEqual(first);
  await expect(berth.machines.import(stalled())).rejects.toMatchObject({ code: "already_exists" });
});

test("a microVM's disk file arrives marked to be written in place, and no other file does", async ({
  berth,
  server,
}) => {
  const { altered } = await tinyExport(server);
  const inside = [file("disk.img", randomBytes(8192))];
  const arriving = await altered({
    manifest: { disk: { bytes: MiB } },
    disk: Buffer.concat([directory("vm", inside), disk(directory("vm", inside))]),
  });
  const machine = await berth.machines.import(arriving);
  const flags = await run("sh", ["-c", "lsattr */vm/disk.img */upper/vm/disk.img"], {
    cwd: join(server.home.pool, "disks"),
  });
  expect(flags).toMatch(/^-+C-+ .*\n-+ .*upper.*\n$/);
  await machine.delete();
});
