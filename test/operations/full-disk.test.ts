// Each home is on a small file system of its own, which the test fills as another program would.
import { mkdir, readFile, rm, stat, statfs } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, onTestFinished, test } from "vitest";
import { findServer } from "../../src/cli/operator/server-process.ts";
import { MiB } from "../../src/contract/units.ts";
import { ballastBytes } from "../../src/host/storage/ballast.ts";
import { isReadOnly } from "../../src/host/storage/loop-file.ts";
import { run } from "../../src/lib/programs.ts";
import { readConfig } from "../../src/server/config.ts";
import { PATIENCE, sh } from "../harness/index.ts";
import { outcome } from "../setup/launcher.ts";
import { cli, homeIn, logOf, scratch, serve, setUpSmallHome } from "./small-home.ts";

async function begin() {
  const directory = await scratch();
  const [image, disk] = [join(directory, "disk.img"), join(directory, "disk")];
  await mkdir(disk);
  await run("mkfs.ext4", ["-q", "-m", "0", image, "3G"]);
  await run("mount", ["-o", "loop", image, disk]);
  onTestFinished(async () => {
    await run("umount", ["--lazy", disk]);
  });
  const home = homeIn(disk, "home");
  await setUpSmallHome(home, { reserve: "256M" });
  const berth = await serve(home);
  const dev = await berth.machines.create({ name: "dev" });
  await sh(dev, "echo precious > file; sync file");
  await expect.poll(() => ballastBytes(home), PATIENCE).toBe(64 * MiB);

  const junk = join(disk, "junk");
  await mkdir(junk);
  let pieces = 0;
  async function fill(leave: number): Promise<void> {
    const { bavail, bsize } = await statfs(disk);
    await outcome(
      "fallocate",
      ["-l", String(Math.max(1, bavail * bsize - leave)), join(junk, String(pieces++))],
      process.env,
    );
    if (leave === 0) await outcome("dd", ["if=/dev/zero", `of=${join(junk, String(pieces++))}`, "bs=4k"], process.env);
  }
  async function metric(): Promise<string | undefined> {
    const headers = { authorization: `Bearer ${(await readFile(home.adminKey, "utf8")).trim()}` };
    const response = await fetch(`http://127.0.0.1:${(await readConfig(home)).listen.port}/metrics`, { headers });
    return /^berth_disk_trouble (\d)/m.exec(await response.text())?.[1];
  }
  return { home, berth, dev, fill, metric, makeRoom: () => rm(junk, { recursive: true }) };
}

test("the pool gives back what others have taken; on a full disk machines pause, and then go on unharmed", async () => {
  const { home, berth, dev, fill, metric, makeRoom } = await begin();
  const poolSize = async () => (await statfs(home.poolMount)).blocks * 4096;
  const promised = await poolSize();
  await fill(1024 * MiB);
  await expect.poll(poolSize, PATIENCE).toBeLessThan(promised - 1024 * MiB);
  await fill(300 * MiB);
  await expect(berth.machines.create({ name: "late" })).rejects.toMatchObject({ code: "no_capacity" });

  const counter = await dev.commands.start(
    "set -e; i=0; until [ -e stop ]; do echo $((i+=1)) | tee -a count; usleep 20000; done",
  );
  const server = await findServer(home);
  // Below the mark, yet not to the last byte: a write in flight would then fail first, which is the next test's case.
  await fill(28 * MiB);
  await expect.poll(metric, PATIENCE).toBe("1");
  await expect(dev.exec("true")).rejects.toMatchObject({ code: "disk_full", hint: expect.stringContaining("free ") });
  expect((await cli(home, "doctor")).stdout).toMatch(/fail +pool +the host's disk is full/);
  expect(logOf(home)).toContain("the host's disk is full, so machines are paused");
  // The other program takes the ballast's room too.
  await run("sync", ["-f", home.poolMount]);
  await fill(0);
  await expect(dev.update({ labels: { a: "b" } }).then(() => dev.snapshot())).rejects.toMatchObject({
    code: "disk_full",
  });
  expect(await berth.machines.list().toArray()).toHaveLength(1);

  await makeRoom();
  await expect.poll(metric, PATIENCE).toBe("0");
  await sh(dev, "touch stop");
  const { exitCode, stdout } = await counter.result();
  expect([exitCode, stdout.trim(), await findServer(home)]).toEqual([0, await sh(dev, "cat count"), server]);
  await expect.poll(poolSize, PATIENCE).toBeGreaterThan(promised - 512 * MiB);
  await expect.poll(async () => (await stat(home.ballast)).size, PATIENCE).toBe(64 * MiB);
});

test.each(["runs on", "was killed"])(
  "a pool that turned read-only comes back with its machines, if the server %s",
  async (fate) => {
    const { home, berth, dev, fill, metric, makeRoom } = await begin();
    const waiting = await dev.commands.start("sleep 1000");
    const server = (await findServer(home)) ?? Number.NaN;
    // Faster than the server can look.
    process.kill(server, fate === "runs on" ? "SIGSTOP" : "SIGKILL");
    try {
      await fill(0);
      const scribble = 'mkdir -p "$1/x"; cd "$1/x"; for i in $(seq 2000); do echo $i > $$-$i || break; done; sync -f .';
      const scribbled = () =>
        outcome("sh", ["-c", scribble, "sh", home.poolMount], process.env).then(() => isReadOnly(home.poolMount));
      await expect.poll(scribbled, PATIENCE).toBe(true);
    } finally {
      if (fate === "runs on") process.kill(server, "SIGCONT");
    }
    expect((await cli(home, "doctor")).stdout).toMatch(/fail +pool +the storage pool has turned read-only/);
    if (fate === "runs on") {
      await expect.poll(metric, PATIENCE).toBe("1");
      await expect(dev.exec("true")).rejects.toMatchObject({
        code: "disk_full",
        message: expect.stringContaining("read-only"),
      });
    }

    await makeRoom();
    if (fate === "was killed") await serve(home);
    await expect.poll(metric, PATIENCE).toBe("0");
    expect(await waiting.wait()).toMatchObject({ state: "interrupted" });
    await expect
      .poll(() => dev.exec("echo more >> file; sync file; cat file"), PATIENCE)
      .toMatchObject({ stdout: "precious\nmore\n" });
    await sh(await berth.machines.create(), "true");
    using database = new DatabaseSync(home.database, { readOnly: true });
    expect(database.prepare("pragma integrity_check").get()).toEqual({ integrity_check: "ok" });
  },
);
