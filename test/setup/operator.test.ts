import { execFile, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, readlink, stat, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { claimHome } from "../../src/cli/operator/home-directory.ts";
import { linkCommand, unlinkCommand } from "../../src/cli/operator/installation.ts";
import { MiB } from "../../src/contract/units.ts";
import { BASE_IMAGE } from "../../src/host/images/store.ts";
import { detach, mount } from "../../src/host/linux/mounts.ts";
import { openPool } from "../../src/host/storage/pool.ts";
import { bucketCacheOf } from "../../src/host/volumes/bucket-cache.ts";
import { type Home, homeAt } from "../../src/lib/home.ts";
import { readConfig, updateConfig } from "../../src/server/config.ts";
import { berth } from "./launcher.ts";
import { addImage, scratchDirectory, scratchPool } from "./scratch-pool.ts";

/** A home whose pool has a stand-in for the base image, so that set-up builds none. */
async function seededHome(directory?: string): Promise<Home> {
  const home = homeAt(join(await scratchDirectory(), "my home"));
  await claimHome(home);
  onTestFinished(async () => expect(await berth(home, "uninstall", "--yes")).toMatchObject({ code: 0 }));
  const { pool } = await updateConfig(home, { pool: { directory, maxSize: 256 * MiB, reserve: 0 } });
  await addImage((await openPool({ home, settings: pool })).root, BASE_IMAGE, "stand-in");
  return home;
}

const statusOf = async (home: Home): Promise<Record<string, string>> => {
  const { findings } = JSON.parse((await berth(home, "doctor", "--json")).stdout);
  return Object.fromEntries(findings.map((item: { check: string; status: string }) => [item.check, item.status]));
};

test("no command touches a directory that is not a home", async () => {
  const home = homeAt(await scratchDirectory());
  await writeFile(join(home.root, "thesis.txt"), "");
  for (const args of [["quickstart"], ["setup", "--yes"], ["serve"], ["down"], ["uninstall", "--yes"]]) {
    expect(await berth(home, ...args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("is not a Berth home"),
    });
  }
  expect(await readdir(home.root)).toEqual(["thesis.txt"]);
});

test.for([
  [["setup", "--with", "wings"], 'no optional part "wings"'],
  [["setup", "--pool-size", "lots"], "--pool-size must be a size"],
  [["setup", "--pool-dir", import.meta.dirname], "is not empty"],
  [["setup", "--pool-dir", "/proc/berth"], "is not on btrfs"],
  [["quickstart", "--listen", "nowhere"], "listen must be HOST:PORT"],
] as const)("%j is refused before anything is made", async ([args, message]) => {
  const home = homeAt(join(await scratchDirectory(), "home"));
  const { code, stderr } = await berth(home, ...args);
  expect(stderr).toContain(message);
  expect(code).not.toBe(0);
  expect(existsSync(home.root)).toBe(false);
});

test("down unmounts, two set-ups at once mount again, and uninstall deletes only when told", async () => {
  const home = await seededHome();
  expect(await berth(home, "down")).toMatchObject({ code: 0 });
  expect(await statusOf(home)).toMatchObject({ home: "ok", pool: "warn", server: "warn" });

  const results = await Promise.all([berth(home, "setup", "--pool-size", "3G"), berth(home, "setup")]);
  expect(results).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(await statusOf(home)).toMatchObject({ pool: "ok", "base image": "ok" });
  expect(await readFile(home.config, "utf8")).toContain("maxSize: 3G");
  expect((await stat(home.root)).mode & 0o777).toBe(0o700);

  expect(await berth(home, "uninstall")).toMatchObject({ code: 1, stderr: expect.stringContaining("--yes") });
  expect(await statusOf(home)).toMatchObject({ "base image": "ok" });
  expect(await berth(home, "uninstall", "--yes")).toMatchObject({ code: 0 });
  expect(existsSync(home.root)).toBe(false);
  expect(await berth(home, "doctor")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("fix: sudo berth setup"),
  });
});

test("uninstall empties a pool directory, and leaves the operator's own files in it", async () => {
  const directory = join((await scratchPool()).root, "berth");
  const home = await seededHome(directory);
  expect(await statusOf(home)).toMatchObject({ pool: "ok", "base image": "ok" });
  expect((await berth(home, "setup", "--pool-dir", `${directory}-2`)).stderr).toContain("cannot move the pool");

  await writeFile(join(directory, "notes.txt"), "");
  expect(await berth(home, "uninstall", "--yes")).toMatchObject({ code: 0 });
  expect(await readdir(directory)).toEqual(["notes.txt"]);
});

test("uninstall does not reach into something that is mounted in the home", async () => {
  const home = await seededHome();
  const target = join(home.root, "mine");
  await mkdir(target);
  await mount({ type: "tmpfs", target, data: "size=1m" });
  onTestFinished(() => detach(target));
  await writeFile(join(target, "kept"), "");
  expect(await berth(home, "uninstall", "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("still mounted"),
  });
  expect(await readdir(target)).toEqual(["kept"]);
});

test("uninstall gives up writes that have not reached their bucket only when told to", async () => {
  const home = await seededHome();
  const owner = { machineId: "m-1", index: 0, projectId: "p-1" };
  const bucket = { source: "s3://photos/2026", location: "photos/2026", secret: "PHOTOS", limit: 64 * MiB };
  const pool = await openPool({ home, settings: (await readConfig(home)).pool });
  const cache = bucketCacheOf(pool, { version: 1, id: "b-1-0", ...owner, ...bucket });
  await cache.ensure(0);
  await writeFile(join(cache.notes, "cat.jpg"), JSON.stringify({ Size: 7, Dirty: true }));

  expect(await berth(home, "uninstall", "--yes")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("writes to s3://photos/2026 have not been sent"),
  });
  expect(existsSync(home.poolFile)).toBe(true);
  expect(await berth(home, "uninstall", "--yes", "--discard-unsent")).toMatchObject({ code: 0 });
  expect(existsSync(home.root)).toBe(false);
});

test("down does not signal a process that has the number in a stale pid file", async () => {
  const home = await seededHome();
  // It looks like a server, but of another home.
  const env = { BERTH_HOME: await scratchDirectory() };
  const bystander = spawn(process.execPath, ["-e", "setInterval(() => {}, 1000)", "dist/server.js"], { env });
  onTestFinished(() => void bystander.kill());
  await writeFile(home.pidFile, `${bystander.pid}\n`);
  expect(await berth(home, "down")).toMatchObject({ code: 0 });
  expect([bystander.exitCode, bystander.signalCode]).toEqual([null, null]);
});

test("the command's link is made only where the name is free, and is removed only by the home that made it", async () => {
  const [first, second] = [homeAt(await scratchDirectory()), homeAt(await scratchDirectory())];
  const [link, taken] = [join(first.root, "berth"), join(first.root, "taken")];
  await symlink("/bin/true", taken);
  expect([await linkCommand(first, link), await linkCommand(second, link), await linkCommand(first, taken)]).toEqual([
    true,
    false,
    false,
  ]);
  const help = await new Promise((resolve) => execFile(link, ["--help"], { cwd: "/" }, (_, stdout) => resolve(stdout)));
  expect(help).toContain("quickstart");

  expect([
    await unlinkCommand(second, link),
    await unlinkCommand(first, taken),
    await unlinkCommand(first, link),
  ]).toEqual([false, false, true]);
  expect([existsSync(link), await readlink(taken)]).toEqual([false, "/bin/true"]);
});
