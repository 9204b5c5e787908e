// A home as users have it, with a pool file and a server that the CLI started, but on an image of a few megabytes.
import { readFileSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Berth } from "@berth/sdk";
import { expect, onTestFinished } from "vitest";
import { down } from "../../src/cli/operator/down.ts";
import { claimHome } from "../../src/cli/operator/home-directory.ts";
import { startServer } from "../../src/cli/operator/server-process.ts";
import { neededLibraries } from "../../src/host/guest/elf.ts";
import { findBun } from "../../src/host/guest/tools.ts";
import { BASE_IMAGE, openImages } from "../../src/host/images/store.ts";
import { openPool } from "../../src/host/storage/pool.ts";
import { type Home, homeAt } from "../../src/lib/home.ts";
import { run } from "../../src/lib/programs.ts";
import { type ConfigInput, updateConfig } from "../../src/server/config.ts";
import { makeHome } from "../harness/homes.ts";
import { freePort, ROOT } from "../harness/server.ts";
import { environmentFor, outcome } from "../setup/launcher.ts";

const LIBRARIES = `usr/lib/${process.arch === "arm64" ? "aarch64" : "x86_64"}-linux-gnu`;

/** bash, busybox and what the agent needs, from the base image. */
export async function fillSmallImage(directory: string): Promise<void> {
  await using donor = await makeHome();
  const images = openImages(donor.pool);
  const base = images.rootOf((await images.find(BASE_IMAGE))?.digest ?? "");
  const paths = new Set(["usr/bin/busybox", "usr/bin/bash", "usr/lib/openssh/sftp-server"]);
  for (const name of await neededLibraries(findBun())) paths.add(join(LIBRARIES, name));
  for (const path of paths) {
    await mkdir(dirname(join(directory, path)), { recursive: true });
    await copyFile(await realpath(join(base, path)), join(directory, path));
    for (const name of await neededLibraries(join(directory, path))) paths.add(join(LIBRARIES, name));
  }
  for (const name of ["etc", "root", "tmp", "var/lib"]) await mkdir(join(directory, name), { recursive: true });
  for (const [name, target] of Object.entries({ bin: "usr/bin", lib: "usr/lib", lib64: LIBRARIES }))
    await symlink(target, join(directory, name));
  if (process.arch === "arm64")
    await symlink(`/${LIBRARIES}/ld-linux-aarch64.so.1`, join(directory, "usr/lib/ld-linux-aarch64.so.1"));
  await writeFile(join(directory, "etc/passwd"), "root:x:0:0::/root:/bin/bash\n");
  await run("chroot", [directory, "/usr/bin/busybox", "--install", "-s", "/usr/bin"]);
}

/** It is removed when the test ends, after the homes in it. */
export async function scratch(): Promise<string> {
  const directory = await mkdtemp("/var/tmp/berth-operations-");
  onTestFinished(() => rm(directory, { recursive: true, force: true }));
  return directory;
}

/** Whatever it has running is stopped when the test ends. */
export function homeIn(directory: string, name: string): Home {
  const home = homeAt(join(directory, name));
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") console.log((await outcome("tail", ["-n", "20", home.serverLog], {})).stdout);
    await down(home);
  });
  return home;
}

export async function setUpSmallHome(home: Home, pool: ConfigInput["pool"] = { reserve: 0 }): Promise<void> {
  await claimHome(home);
  // These tests count disks and bytes, so none is kept ready unless they ask.
  const config = await updateConfig(home, {
    listen: await freePort(),
    sshListen: await freePort(),
    pool,
    readyMachines: 0,
  });
  const { root } = await openPool({ home, settings: config.pool });
  await openImages(root).add({ name: BASE_IMAGE, fill: fillSmallImage });
}

export async function serve(home: Home): Promise<Berth> {
  await startServer(home);
  return new Berth({ socketPath: home.socket });
}

export const logOf = (home: Home): string => readFileSync(home.serverLog, "utf8");

export const cli = (home: Home, ...args: string[]) =>
  outcome(process.execPath, [join(ROOT, "dist/cli.js"), ...args], environmentFor(home));

/** A command that must succeed. */
export async function succeed(home: Home, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await cli(home, ...args);
  expect(code, stderr).toBe(0);
  return stdout;
}
