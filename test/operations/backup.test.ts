import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { down } from "../../src/cli/operator/down.ts";
import { MiB } from "../../src/contract/units.ts";
import { inDirectory } from "../../src/host/backup/place.ts";
import { verifyBackup } from "../../src/host/backup/verify.ts";
import { digestTree } from "../../src/host/images/digest.ts";
import { bytesOnDisk } from "../../src/lib/bytes-on-disk.ts";
import type { Home } from "../../src/lib/home.ts";
import { run } from "../../src/lib/programs.ts";
import { updateConfig } from "../../src/server/config.ts";
import { PATIENCE, ROOT, sh } from "../harness/index.ts";
import { environmentFor } from "../setup/launcher.ts";
import { scratchPool } from "../setup/scratch-pool.ts";
import { cli, homeIn, scratch, serve, setUpSmallHome, succeed } from "./small-home.ts";

const VAULT_KEY = `berth-vault-key-v1 ${"ab".repeat(32)}\n`;
const random = (file: string, mebibytes: number) => `head -c ${mebibytes * MiB} /dev/urandom > ${file}`;
const backUp = async (home: Home, ...args: string[]): Promise<{ written: number }> =>
  JSON.parse(await succeed(home, "backup", "--json", ...args));

async function begin() {
  const directory = await scratch();
  const [home, second] = [homeIn(directory, "home"), homeIn(directory, "second")];
  await setUpSmallHome(home);
  return { directory, home, second, backup: join(directory, "backup"), berth: await serve(home) };
}

/** Names, contents, owners, modes and attributes; and times and link counts. */
async function contents(home: Home): Promise<Record<string, string>> {
  const found: Record<string, string> = {};
  for (const area of ["images", "snapshots", "disks", "volumes"]) {
    for (const name of (await readdir(join(home.poolMount, area))).filter((each) => !each.startsWith("index."))) {
      const path = join(home.poolMount, area, name);
      const times = await run("find", [path, "-mindepth", "1", "-printf", "%P %T@ %n\n"]);
      found[`${area}/${name}`] = `${(await digestTree(path)).digest}\n${times.split("\n").sort().join("\n")}`;
    }
  }
  for (const name of ["admin.key", "config.yaml", "logs", "network/authority.pem", "network/stand-ins", "new"])
    found[name] = (await digestTree(join(home.root, name))).digest;
  return found;
}

test("a restored home matches the original file for file, shares what it shared, and keeps its limits", async () => {
  const { directory, home, second, backup, berth } = await begin();
  for (const name of ["data", "unused"]) await berth.volumes.create({ name, size: "64M" });
  const dev = await berth.machines.create({ name: "dev", disk: "256M", mounts: ["data:/data"] });
  await sh(dev, "echo shared > /data/note; chown 70000 /data/note");
  await sh(
    dev,
    `${random("big", 32)}; ln big hard; ln -s /nowhere link; mkfifo pipe; rm /usr/bin/yes; truncate -s 50M sparse`,
  );
  await sh(
    dev,
    "touch $'odd\\n\\xff'; chown 70000:70000 big; chmod 4711 big; rm -r /usr/lib/openssh; mkdir /usr/lib/openssh",
  );
  await dev.snapshot({ name: "first" });
  const [fork] = await dev.fork({ count: 2 });
  await sh(fork ?? dev, "echo mine > own");
  await mkdir(join(home.root, "new"));
  await writeFile(join(home.root, "new/identity"), "of a later feature", { mode: 0o640 });
  await writeFile(join(home.root, "vault.key"), VAULT_KEY);

  expect((await backUp(home, backup)).written).toBeLessThan(45 * MiB);
  await sh(dev, random("later", 16));
  expect((await backUp(home, backup)).written).toBeLessThan(18 * MiB);
  const done = await dev.exec("echo x | dd of=later bs=1 seek=8000000 conv=notrunc; echo remembered");
  expect((await backUp(home, backup)).written).toBeLessThan(4 * MiB);
  await sh(dev, "rm later");
  await down(home);
  await backUp(home, backup);
  expect(await bytesOnDisk(backup)).toBeLessThan(45 * MiB);
  expect(await run("find", [backup, "-perm", "/077"])).toBe("");

  expect((await cli(home, "restore", backup)).stderr).toContain("is not empty");
  await writeFile(join(directory, "wrong.key"), "another");
  expect((await cli(second, "restore", backup, "--vault-key", join(directory, "wrong.key"))).stderr).toContain(
    "not the key",
  );
  const restored = await cli(second, "restore", backup);
  expect(restored).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("the vault's key is not in this back-up"),
  });
  expect(existsSync(join(second.root, "vault.key"))).toBe(false);
  expect(await contents(second)).toEqual(await contents(home));

  const again = await serve(second);
  expect((await again.machines.list().toArray()).map((machine) => machine.state)).toEqual(Array(3).fill("archived"));
  expect((await again.storage.report()).pool.used).toBeLessThan(64 * MiB);
  expect(await succeed(second, "logs", done.id)).toBe("remembered\n");
  const back = await again.machines.get("dev");
  // What it wrote before the back-up still counts: 32 MiB, and 235 more, are over its 256.
  expect((await back.exec("dd if=/dev/zero of=fill bs=1M count=235")).stderr).toMatch(/quota/i);
  await sh(back, "rm fill; test ! -e /usr/bin/yes; test ! -e /usr/lib/openssh/sftp-server");
  await sh(back, "echo more >> /data/note; grep -q shared /data/note");
  expect((await back.exec("dd if=/dev/zero of=/data/fill bs=1M count=70; rm /data/fill")).stderr).toMatch(/quota/i);
  await back.rollback("first", { snapshotFirst: false });
  await writeFile(join(second.root, "vault.key"), VAULT_KEY);
  // The restored home goes on with the same back-up.
  expect((await backUp(second, backup, "--with-vault-key")).written).toBeLessThan(8 * MiB);
  expect((await verifyBackup(inDirectory(backup))).entries.map((entry) => entry.path)).toContain("vault.key");
});

test("down waits for a process that is about to leave the pool", async () => {
  const home = homeIn(await scratch(), "home");
  await setUpSmallHome(home);
  await Promise.all([run("sleep", ["2"], { cwd: home.poolMount }), down(home)]);
  expect(await readdir(home.poolMount)).toEqual([]);
});

test("a back-up leaves out the machines that are kept ready", async () => {
  const { home, second, backup } = await begin();
  await down(home);
  await updateConfig(home, { readyMachines: 1 });
  const berth = await serve(home);
  const disksOf = ({ poolMount }: Home) => readdir(join(poolMount, "disks"));
  await expect.poll(() => disksOf(home), PATIENCE).toHaveLength(1);
  await sh(await berth.machines.create({ name: "dev" }), "echo kept > work");
  await expect.poll(() => disksOf(home), PATIENCE).toHaveLength(2);
  await backUp(home, backup);
  await down(home);
  await succeed(second, "restore", backup);
  expect(await disksOf(second)).toHaveLength(1);
  expect(await sh(await (await serve(second)).machines.get("dev"), "cat work")).toBe("kept");
});

test("a microVM's disk file is still written in place after a restore, also one that replaced another", async () => {
  const { home, second, backup, berth } = await begin();
  const dev = await berth.machines.create();
  await dev.archive();
  // A stand-in, as a real one costs an emulated boot.
  const make = `cd disks/*; rm -rf vm; mkdir vm; touch vm/new; chattr +C vm/new; ${random("vm/new", 1)}; mv vm/new vm/disk.img`;
  await run("sh", ["-ec", make], { cwd: home.poolMount });
  await dev.snapshot();
  await run("sh", ["-ec", make], { cwd: home.poolMount });
  await down(home);
  {
    using database = new DatabaseSync(home.database);
    database.exec("update machines set isolation = 'microvm'");
  }
  await backUp(home, backup);
  const { stdout, stderr } = await cli(second, "restore", backup);
  expect(stdout + stderr).toContain("setup --with microvm");
  const files = ({ poolMount }: Home) =>
    run("sh", ["-ec", "lsattr */*/vm/disk.img; cksum */*/vm/disk.img"], { cwd: poolMount });
  expect((await files(home)).match(/^-+C-+ /gm)).toHaveLength(2);
  expect(await files(second)).toBe(await files(home));
});

test("paths that are too long for btrfs to send or to receive come back, from machines and snapshots", async () => {
  const { home, second, backup, berth } = await begin();
  const descend = (levels: number) =>
    `n=$(printf 'd\\xff%098d' 0); for i in $(seq ${levels}); do mkdir -p $n; cd -P $n || exit; done 2>/dev/null`;
  const deep = await berth.machines.create({ name: "deep" });
  await deep.snapshot({ name: "shallow" });
  await sh(deep, `${descend(100)}; echo bottom > file; ln file /root/hard; ln -s /etc link`);
  await deep.snapshot({ name: "deep" });
  const [cleaned = deep] = await deep.fork({ count: 1 });
  await sh(deep, `${descend(100)}; echo changed >> file`);
  await sh(cleaned, `${descend(70)}; mv $n /root/rest; cd /root; ${descend(35)}; mv $n /root/middle`);
  // Just under the limit, until a restore puts its pool's path in front.
  await sh(await berth.machines.create(), `cd /; ${descend(40)}; echo near > $(printf '%030d' 0)`);
  await down(home);
  await backUp(home, backup);
  await succeed(second, "restore", backup);

  const listing = async ({ poolMount }: Home) => {
    const found = await run("find", ["disks", "snapshots", "-mindepth", "2", "-printf", "%p %y %m %U %T@ %n %s %l\n"], {
      cwd: poolMount,
    });
    return found.split("\n").sort();
  };
  expect(await listing(second)).toEqual(await listing(home));
  const again = await serve(second);
  expect(await sh(await again.machines.get("deep"), `${descend(100)}; cat file`)).toBe("bottom\nchanged");
});

test("each back-up says when the vault's key is not in it, and a copy of that key's line restores it", async () => {
  const { directory, home, second, backup, berth } = await begin();
  await berth.secrets.set("TOKEN", { value: "a value that is secret", hosts: ["api.example.test"] });
  for (const flags of [[], ["--verify"]])
    expect((await cli(home, "backup", backup, ...flags)).stderr).toMatch(/^warning: the vault's key is NOT in/m);
  expect((await cli(home, "restore", backup)).stderr).toContain("copy it out before");
  const key = await readFile(home.vaultKey, "utf8");
  const pasted = join(directory, "pasted");
  await writeFile(pasted, key.trim());
  await succeed(second, "restore", backup, "--vault-key", pasted);
  expect(await readFile(second.vaultKey, "utf8")).toBe(key);

  await rm(second.vaultKey);
  expect((await cli(second, "backup", backup)).stderr).toContain("vault.key is missing");
  const [third, fourth] = [homeIn(directory, "third"), homeIn(directory, "fourth")];
  expect((await cli(third, "restore", backup)).stderr).toContain("no secret can be used");
  await succeed(fourth, "restore", backup, "--vault-key", pasted);
  expect(await readFile(fourth.vaultKey, "utf8")).toBe(key);
});

test("a back-up of a busy home is consistent, and no clock strikes on its restore", async () => {
  const { home, second, backup, berth } = await begin();
  const busy = await berth.machines.create({ name: "busy", ttl: "1h", deleteAfter: 1 });
  const writer = await busy.commands.start(
    "echo began; i=0; while :; do i=$((i+1)); echo $i >> a; echo $i >> b; usleep 2000; done",
  );
  const rolling = await berth.machines.create({ name: "rolling" });
  await sh(rolling, "echo kept > file");
  await rolling.snapshot({ name: "base" });
  await rolling.archive();
  await writeFile(join(home.root, "vault.key"), VAULT_KEY);
  let churning = true;
  const churn = async (work: () => Promise<unknown>) => {
    // oxlint-disable-next-line no-unmodified-loop-condition -- it is cleared below.
    while (churning) await work();
  };
  const churned = Promise.all([
    churn(() => rolling.rollback("base", { snapshotFirst: false })),
    churn(async () => berth.snapshots.delete((await busy.snapshot()).id)),
    churn(async () => (await berth.machines.create()).delete()),
  ]);
  using live = new DatabaseSync(home.database, { timeout: 5000 });
  try {
    for (let round = 0; round < 3; round++) await backUp(home, backup);
  } finally {
    churning = false;
    await churned;
  }
  expect(live.prepare("select state from commands where id = ?").get(writer.id)).toEqual({ state: "running" });
  await down(home);

  const pool = join((await scratchPool()).root, "restored");
  // Before that pool goes.
  onTestFinished(() => down(second));
  await succeed(second, "restore", backup, "--vault-key", join(home.root, "vault.key"), "--pool-dir", pool);
  expect(await readFile(join(second.root, "vault.key"), "utf8")).toBe(VAULT_KEY);
  const again = await serve(second);
  expect(await (await again.commands.get(writer.id)).wait()).toMatchObject({ state: "interrupted" });
  using restored = new DatabaseSync(second.database, { readOnly: true });
  const clocks = restored.prepare("select expiresAt, deleteAt from machines where name = 'busy'").get();
  expect(clocks).toEqual({ expiresAt: expect.toSatisfy((at) => at > Date.now() + 23 * 3600_000), deleteAt: null });
  expect(restored.prepare("select * from events where kind = 'home.restored'").all()).toHaveLength(1);
  for (const machine of await again.machines.list().toArray()) await sh(machine, "true");
  expect(await sh(await again.machines.get("rolling"), "cat file")).toBe("kept");
  expect(await sh(await again.machines.get("busy"), "test -s a; echo $(($(wc -l < a) - $(wc -l < b)))")).toMatch(
    /^[01]$/,
  );
});

test("each kind of damage is found, and neither a killed back-up nor a failed restore leaves harm", async () => {
  const { directory, home, second, backup, berth } = await begin();
  const dev = await berth.machines.create();
  await backUp(home, backup);
  const { entries, catalog, takenAt } = await verifyBackup(inDirectory(backup));
  const chunk = (id = "") => join(backup, "chunks", id.slice(0, 2), id);
  const [image, other] =
    entries
      .find((entry) => entry.path.startsWith("images/"))
      ?.chunks.slice(-3)
      .map((id) => chunk(id)) ?? [];
  const manifest = join(backup, "manifest.json");
  const flip = (bytes: Buffer) => bytes.map((byte, at) => (at === bytes.length >> 1 ? byte ^ 1 : byte));
  const damages: [string | undefined, (bytes: Buffer) => Uint8Array | string | undefined | Promise<Buffer>, RegExp][] =
    [
      [image, flip, /damaged: chunk .* part of images/],
      [image, (bytes) => bytes.subarray(0, 100), /damaged: chunk/],
      [image, () => readFile(other ?? ""), /does not match its checksum/],
      [image, () => undefined, /is missing/],
      [chunk(entries.find((entry) => entry.path === "berth.db")?.chunks[0]), flip, /part of berth.db/],
      [chunk(catalog[0]), flip, /damaged: chunk/],
      [
        manifest,
        (bytes) => bytes.toString().replace(takenAt, "2001-01-01T00:00:00.000Z"),
        /manifest.json does not match/,
      ],
      [manifest, (bytes) => bytes.subarray(0, 50), /manifest.json cannot be read/],
      [manifest, (bytes) => bytes.toString().replace('"format": 1', '"format": 2'), /has format 2/],
      [manifest, () => undefined, /no finished back-up/],
    ];
  for (const [file = "", damage, message] of damages) {
    const whole = await readFile(file);
    const changed = await damage(whole);
    await (changed === undefined ? rm(file) : writeFile(file, changed));
    await expect(verifyBackup(inDirectory(backup))).rejects.toThrow(message);
    await writeFile(file, whole);
  }
  await writeFile(image ?? "", "rot");
  expect(await cli(home, "backup", "--verify", backup)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("damaged"),
  });
  expect((await cli(second, "restore", backup)).stderr).toContain("damaged");
  expect(existsSync(second.root)).toBe(false);
  await backUp(home, backup, "--repair");

  await sh(dev, random("big", 64));
  const before = await verifyBackup(inDirectory(backup));
  const killed = spawn(process.execPath, [join(ROOT, "dist/cli.js"), "backup", backup], { env: environmentFor(home) });
  killed.stderr.on("data", (text: Buffer) => text.includes("machine ") && killed.kill("SIGKILL"));
  expect(await once(killed, "exit")).toEqual([null, "SIGKILL"]);
  expect(await verifyBackup(inDirectory(backup))).toEqual(before);
  await expect.poll(() => existsSync(join(home.poolMount, "backup")), PATIENCE).toBe(false);
  await sh(dev, "true");
  await backUp(home, backup);

  const cramped = join(directory, "cramped");
  await mkdir(cramped);
  await run("mount", ["-t", "tmpfs", "-o", "size=8M", "tmpfs", cramped]);
  try {
    expect((await cli(homeIn(cramped, "home"), "restore", backup)).stderr).toContain("cannot make the storage pool");
    expect(await readdir(cramped)).toEqual([]);
    expect((await cli(home, "backup", cramped)).stderr).toContain("ran out of space");
  } finally {
    await run("umount", [cramped]);
  }
  expect((await cli(home, "backup", directory)).stderr).toContain("holds other files");
  expect((await cli(home, "backup", join(home.root, "inside"))).stderr).toContain("is inside");
  expect((await stat(backup)).mode & 0o777).toBe(0o700);
});
