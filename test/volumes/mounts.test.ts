import { once } from "node:events";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { GetObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { Berth, type Machine } from "@berth/sdk";
import { afterAll, expect } from "vitest";
import { MiB } from "../../src/contract/units.ts";
import { findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh, type TestServer } from "../harness/index.ts";
import { startS3 } from "../harness/s3.ts";
import { busyboxOf, tar } from "../images/archives.ts";
import { createOutside, SECRET } from "../network/outside.ts";
import { filesHolding } from "../network/traces.ts";

const { test, directory, names, upstreams, host } = await createOutside(undefined, { runtimes: true });
const s3 = await startS3({ host: upstreams.address });
afterAll(() => s3[Symbol.asyncDispose]());

const inPool = ({ home }: TestServer, area: string) => readdir(join(home.pool, area));
const output = async (machine: Machine, script: string) =>
  (await machine.exec(`exec 2>&1; ${script}`)).stdout.trimEnd();
const summaries = async (machine: Machine) =>
  (await machine.timeline.list({ kind: "mount" }).toArray()).map(({ summary }) => summary).join("\n");

async function expectReadOnly(machine: Machine, path: string) {
  const remounts = `mount -o remount,rw ${path}; mount -o remount,bind,rw ${path}`;
  expect(await output(machine, `${remounts}; touch ${path}/written`)).toMatch(/touch: .*Read-only file system/);
}

test("a volume is shared, limited, and apart from snapshots, and outlives its machines", async ({ server, berth }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  await cli.ok("volume", "create", "data", "--size", "64M");
  await cli.ok("create", "writer", "--mount", "data:/srv/my data");
  const writer = await berth.machines.get("writer");
  const reader = await berth.machines.create({ mounts: ["data:/data:ro", "data:/also"], isolation: "gvisor" });
  await sh(writer, "cd '/srv/my data'; echo one >note; chown 1000:70000 note");
  expect(await sh(reader, "cat /data/note; stat -c %u:%g /data/note; echo hi >/also/reply")).toBe("one\n1000:70000");
  await expectReadOnly(reader, "/data");
  await expect(reader.fork({ live: true })).rejects.toMatchObject({ code: "unsupported", field: "live" });

  const snapshot = await writer.snapshot("before");
  await sh(writer, "echo two >'/srv/my data/note'");
  expect(await writer.diff().toArray()).toEqual([]);
  await writer.rollback("before");
  await writer.rebuild();
  expect(await sh(writer, "cat '/srv/my data/note' '/srv/my data/reply'")).toBe("two\nhi");
  const copy = await berth.machines.create({ from: snapshot.id });
  expect([copy.mounts, await sh(copy, "ls -A '/srv/my data'")]).toEqual([[], ""]);
  // An export carries its image, so this one's is small.
  const { name: image } = await berth.images.import(tar(await busyboxOf(server)), { name: "small" });
  const small = await berth.machines.create({ name: "small", image, mounts: ["data:/data"] });
  await cli.ok("export", "small", "small.berth");
  await cli.ok("import", "small.berth", "imported");
  await small.delete();
  const imported = await berth.machines.get("imported");
  expect([imported.mounts, await imported.files.list("/data").toArray()]).toEqual([[], []]);

  const [fork] = (await writer.fork({ speculative: true })) as [Machine];
  expect(fork.mounts).toMatchObject([{ kind: "volume", source: "data", path: "/srv/my data", readOnly: true }]);
  await expectReadOnly(fork, "'/srv/my data'");
  await server.crash();
  await fork.keep();
  await sh(fork, "echo three >'/srv/my data/note'");
  expect(await sh(reader, "cat /data/note")).toBe("three");

  expect(await output(writer, "head -c 80M /dev/urandom >'/srv/my data/big'")).toContain("quota exceeded");
  const [listed] = await cli.json("volume", "ls");
  expect(listed).toMatchObject({ name: "data", size: 64 * MiB, machines: ["writer", reader.name, fork.name] });
  expect(listed.used).toBeGreaterThan(32 * MiB);
  expect((await berth.storage.report()).areas).toContainEqual(expect.objectContaining({ kind: "volumes", count: 1 }));
  await sh(writer, "rm '/srv/my data/big'");

  // A guest can put a link on the way to its mount point.
  await sh(writer, "mv /srv /moved; ln -s /root /srv");
  await expect(writer.restart()).rejects.toThrow("/srv is a link");
  await expect(berth.volumes.delete("data")).rejects.toMatchObject({ code: "in_use" });
  await Promise.all([writer, reader, fork].map((machine) => machine.delete()));
  await berth.storage.prune();

  await writeFile(join(cli.cwd, "berth.yaml"), "name: shop\nmounts: [data:/data:ro]\n");
  await cli.ok("env", "build");
  const later = await berth.machines.create({ environment: "shop" });
  expect(await sh(later, "cat /data/note")).toBe("three");
  expect(await summaries(later)).toBe("mounted data at /data, read-only");
  await later.delete();
  await berth.environments.delete("shop");
  await cli.ok("volume", "rm", "data");
  expect(await inPool(server, "volumes")).toEqual([]);
});

test("a volume is its project's, counts against its quota, and is refused on a microVM", async ({ server, berth }) => {
  await berth.projects.create({ name: "other" });
  const other = new Berth({ url: server.url, apiKey: server.adminKey, project: "other" });
  await other.usage.setQuota({ stored: "1G" });
  const { id } = await other.volumes.create({ name: "theirs", size: "1G" });
  await expect(other.volumes.create({ name: "more", size: "64M" })).rejects.toMatchObject({ code: "quota_exceeded" });
  await expect(other.volumes.create({ name: "theirs" })).rejects.toMatchObject({ code: "already_exists" });
  await expect(berth.machines.create({ mounts: [`${id}:/data`] })).rejects.toMatchObject({ code: "not_found" });
  await expect(other.machines.create({ mounts: ["theirs:/data"], isolation: "microvm" })).rejects.toThrow(
    "that needs the container or gvisor tier",
  );
  await expect(berth.projects.delete("other")).rejects.toThrow("still has volumes");
  await other.volumes.delete("theirs");
  await berth.projects.delete("other");
});

const s3Server = `${host("api")}:${new URL(s3.endpoint).port}`;
const KEY = `${s3.accessKeyId}:${s3.secretAccessKey}`;
const bucket = (prefix: string) => `s3://${s3.bucket}/${prefix}?scheme=http`;
const stored = (Key: string) =>
  s3.client.send(new GetObjectCommand({ Bucket: s3.bucket, Key })).then(
    ({ Body }) => Body!.transformToString(),
    (error) => error.name,
  );

async function rcloneOf({ home }: TestServer, machine: Machine): Promise<number> {
  const helper = `berth-${home.tag}/helpers/b-${machine.id.slice(2)}-0/guest/cgroup.procs`;
  const pid = Number.parseInt(await readFile(join((await findCgroupLayout()).unified, helper), "utf8"), 10);
  expect(pid).toBeGreaterThan(1);
  return pid;
}

test("a bucket is mounted only with the project's own key, at an address that a machine could reach", async ({
  berth,
}) => {
  const create = () => berth.machines.create({ mounts: [`${bucket("a")}:/data`] });
  await expect(create()).rejects.toMatchObject({ code: "not_found", hint: expect.stringContaining("secret set") });
  await expect(berth.machines.create({ mounts: [`${bucket("a")}:/data`], isolation: "gvisor" })).rejects.toThrow(
    "that needs the container tier",
  );
  await berth.secrets.set("S3", { value: `${s3.accessKeyId}:wrong`, hosts: [`${s3Server}/${s3.bucket}`] });
  await expect(create()).rejects.toThrow("SignatureDoesNotMatch");
  // Loopback, in this test's own namespace, and not among the addresses that its server allows.
  await names.add(`${names.subnet}.2`, "private");
  await berth.secrets.set("S3", { value: KEY, hosts: [`${host("private")}/${s3.bucket}`] });
  await expect(create()).rejects.toThrow("a loopback address");
  await expect(berth.machines.create({ mounts: [`git+https://${host("private")}/a.git:/src`] })).rejects.toThrow(
    "a loopback address",
  );
  expect(await berth.machines.list().toArray()).toEqual([]);
});

test("what is written to a bucket arrives, whatever stops on the way", async ({ server, berth }) => {
  await berth.secrets.set("S3", { value: KEY, hosts: [`${s3Server}/${s3.bucket}`] });
  await s3.client.send(new PutObjectCommand({ Bucket: s3.bucket, Key: "work/in put+é.txt", Body: "given" }));
  const machine = await berth.machines.create({ mounts: [`${bucket("work")}:/data`], disk: "128M" });
  expect(
    await sh(machine, "cd /data; cat in*; mkdir d; echo one >d/a; echo two >>d/a; mv d/a b", { user: "user" }),
  ).toBe("given");
  await expect.poll(() => stored("work/b"), PATIENCE).toBe("one\ntwo\n");

  const pid = await rcloneOf(server, machine);
  for (const file of ["cmdline", "environ"])
    expect(await readFile(`/proc/${pid}/${file}`, "utf8")).not.toContain(s3.secretAccessKey);
  expect(await readFile(`/proc/${pid}/status`, "utf8")).toMatch(/^Uid:\t[1-9].*CapEff:\t0+$/ms);
  expect(await filesHolding(server, s3.secretAccessKey)).toBe("");

  const [fork] = (await machine.fork({ speculative: true })) as [Machine];
  await expectReadOnly(fork, "/data");
  process.kill(await rcloneOf(server, fork), "SIGKILL");
  await expect.poll(() => summaries(fork), PATIENCE).toContain("was mounted again");
  await expectReadOnly(fork, "/data");
  await fork.keep();
  await sh(fork, "cp /data/b /data/kept");
  await fork.delete();
  await expect.poll(() => stored("work/kept"), PATIENCE).toBe("one\ntwo\n");

  await machine.commands.start("until [ -e /data/go ]; do sleep 0.1; done; echo alone >/data/alone");
  await server.stop("SIGKILL");
  await s3.client.send(new PutObjectCommand({ Bucket: s3.bucket, Key: "work/go", Body: "go" }));
  await expect.poll(() => stored("work/alone"), PATIENCE).toBe("alone\n");
  await server.start();

  // The cache of directories outlasts the outage's first moments, and this file is open before it.
  const writing = await machine.commands.start("exec 3>/data/b; echo open; read -r _; echo unsent >&3", {
    interactive: true,
  });
  for await (const _ of writing.output()) break;
  await s3.stop();
  await writing.write("\n");
  expect((await writing.wait()).exitCode).toBe(0);
  const notes = join(server.home.pool, `bucket-caches/b-${machine.id.slice(2)}-0/notes/bucket/${s3.bucket}/work/b`);
  await expect.poll(() => readFile(notes, "utf8"), PATIENCE).toMatch(/"Size": 7,.*"Dirty": true/s);
  process.kill(pid, "SIGKILL");
  await expect.poll(() => summaries(machine), PATIENCE).toContain("was mounted again");
  await berth.secrets.delete("S3");
  await machine.delete();
  await berth.storage.prune();
  await server.crash();
  await s3.start();
  expect(await stored("work/b")).toBe("one\ntwo\n");
  await berth.secrets.set("S3", { value: KEY, hosts: [`${s3Server}/${s3.bucket}`] });
  await expect.poll(() => stored("work/b"), PATIENCE).toBe("unsent\n");
  await expect.poll(() => inPool(server, "bucket-caches"), PATIENCE).toEqual([]);
});

test("a running machine gets its bucket back, its cache is bounded, and unsent writes go only when told to", async ({
  server,
  berth,
}) => {
  const [key, cert] = await Promise.all(
    ["key", "cert"].map((part) => readFile(join(directory, `Test CA-${part}.pem`))),
  );
  const overTls = createServer({ key, cert }, (client) => {
    pipeline(client, connect(Number(new URL(s3.endpoint).port), upstreams.address), client, () => client.destroy());
  });
  await once(overTls.listen(0, upstreams.address).unref(), "listening");
  const hosts = [`${host("api")}:${(overTls.address() as AddressInfo).port}/${s3.bucket}/more`];
  await berth.secrets.set("S3", { value: KEY, hosts });
  const machine = await berth.machines.create({ mounts: [`s3://${s3.bucket}/more:/data`], disk: "64M" });
  process.kill(await rcloneOf(server, machine), "SIGKILL");
  await expect.poll(() => output(machine, "echo back >/data/a && echo written"), PATIENCE).toBe("written");
  // rclone spells ".." so, and it must stay a name under the prefix.
  await sh(machine, "mkdir /data/．．; echo inside >/data/．．/dots");
  await machine.archive();
  await expect.poll(() => stored("more/．．/dots"), PATIENCE).toBe("inside\n");
  await expect.poll(() => stored("more/a"), PATIENCE).toBe("back\n");

  const filling = await machine.commands.start("exec 3>/data/big; echo open; read -r _; head -c 80M /dev/zero >&3", {
    interactive: true,
  });
  for await (const _ of filling.output()) break;
  await berth.secrets.delete("S3");
  await filling.write("\n");
  expect((await filling.wait()).exitCode).toBe(1);
  await machine.archive();
  await expect(machine.resume()).rejects.toThrow("needs the secret S3");
  const cache = `b-${machine.id.slice(2)}-0`;
  await expect.poll(() => summaries(machine), PATIENCE).toContain(`in cache ${cache}`);
  await berth.volumes.delete(cache);
  expect([await inPool(server, "bucket-caches"), await stored("more/big")]).toEqual([[], "NoSuchKey"]);
});

test("a repository is mounted at the commit that its ref had, from the project's cache", async ({ server, berth }) => {
  const work = join(directory, "work");
  const git = (...args: string[]) =>
    run("git", ["-C", work, "-c", "user.name=t", "-c", "user.email=t@example.test", ...args]);
  async function publish(text: string): Promise<string> {
    await writeFile(join(work, "run"), `#!/bin/sh\necho ${text}\n`, { mode: 0o755 });
    await git("add", ".");
    await git("commit", "-qm", text);
    await git("push", "-q", "../store.git", "main");
    return (await git("rev-parse", "HEAD")).trim();
  }
  await run("git", ["init", "-q", "-b", "main", work]);
  await run("git", ["init", "-q", "--bare", "-b", "main", join(directory, "store.git")]);
  const first = await publish("first");
  const create = (ref: string) =>
    berth.machines.create({ mounts: [`git+https://${host("git")}/store.git#${ref}:/src`] });
  await expect(create("main")).rejects.toMatchObject({ hint: expect.stringContaining("berth secret set") });
  await berth.secrets.set("GIT", { value: SECRET, hosts: [`${host("git")}/store.git`] });
  await expect(create("absent")).rejects.toMatchObject({ code: "not_found", field: "mounts" });

  const old = await create("main");
  const second = await publish("second");
  const fresh = await create("main");
  expect([old, fresh].map(({ mounts }) => mounts[0]?.commit)).toEqual([first, second]);
  expect(await sh(fresh, "/src/run; stat -c %U /src/run; ls -A /src")).toBe("second\nroot\nrun");
  await expectReadOnly(fresh, "/src");
  expect([(await fresh.network.show()).mode, await filesHolding(server, SECRET)]).toEqual(["closed", ""]);

  await fresh.delete();
  expect((await berth.storage.prune()).removed).toContainEqual(expect.objectContaining({ kind: "repository" }));
  upstreams.seen.length = 0;
  await old.restart();
  expect([await sh(old, "/src/run"), upstreams.seen]).toEqual(["first", []]);
  expect((await create(second.slice(0, 10))).mounts[0]?.commit).toBe(second);

  await berth.projects.create({ name: "stranger" });
  const stranger = new Berth({ url: server.url, apiKey: server.adminKey, project: "stranger" });
  const mounts = [`git+https://${host("git")}/store.git#${first}:/src`];
  await expect(stranger.machines.create({ mounts })).rejects.toThrow("cannot read");
  await berth.projects.delete("stranger");
  expect(await inPool(server, "git-caches")).toHaveLength(1);
});
