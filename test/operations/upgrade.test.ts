import { existsSync } from "node:fs";
import { appendFile, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findServer, restartServer } from "../../src/cli/operator/server-process.ts";
import { networkLayout } from "../../src/host/network/layout.ts";
import { run } from "../../src/lib/programs.ts";
import { appliedMigrations } from "../../src/server/database-file.ts";
import { PATIENCE, ROOT, sh } from "../harness/index.ts";
import { environmentFor, outcome } from "../setup/launcher.ts";
import { cli, homeIn, scratch, serve, setUpSmallHome } from "./small-home.ts";

/** A clone to pull changes into. Its dependencies are this one's, so its npm has nothing to do. */
async function copyClone(clone: string): Promise<void> {
  await mkdir(join(clone, ".runtime/bin"), { recursive: true });
  const parts = [
    "berth",
    "scripts",
    "src",
    "console",
    "sdk",
    "dist",
    "package.json",
    "package-lock.json",
    "tsconfig.json",
  ];
  await run("cp", ["-a", ...parts, clone], { cwd: ROOT });
  await run("ln", ["-s", process.execPath, join(clone, ".runtime/bin/node")]);
  await writeFile(join(clone, ".runtime/bin/npm"), "#!/bin/sh\n", { mode: 0o755 });
  await mkdir(join(clone, "node_modules"));
  const packages = (await readdir(join(ROOT, "node_modules"))).filter((name) => !name.startsWith("."));
  await run("ln", ["-s", ...packages.map((name) => join(ROOT, "node_modules", name)), join(clone, "node_modules")]);
}

test("an upgrade loses no output of a running command, and one that fails leaves the old version working", async () => {
  const directory = await scratch();
  const [home, clone] = [homeIn(directory, "home"), join(directory, "clone")];
  await Promise.all([setUpSmallHome(home), copyClone(clone)]);
  const berth = await serve(home);
  const dev = await berth.machines.create();
  const counter = await dev.commands.start(
    "i=0; until [ -e stop ]; do echo $((i+=1)); usleep 20000; done; echo $i >&2; exit 7",
  );
  const gateway = () => readFile(networkLayout(home).pidFile, "utf8");
  const before = {
    server: await findServer(home),
    gateway: await gateway(),
    migrations: appliedMigrations(home.database),
  };

  const upgrade = () => outcome(join(clone, "berth"), ["upgrade"], environmentFor(home));
  const pull = async (path: string, addition: string) =>
    writeFile(join(clone, path), (await readFile(join(ROOT, path), "utf8")) + addition);
  const migration = (body: string) =>
    pull("src/store/migrations/index.ts", `MIGRATIONS["999-next"] = async (schema) => { ${body} };`);
  const addTable = 'await schema.createTable("next").addColumn("id", "text").execute();';

  // npm removes every package before it fetches any.
  const [npm, packages] = [join(clone, ".runtime/bin/npm"), join(clone, "node_modules")];
  await writeFile(join(packages, ".berth-installed"), "before the pull");
  await writeFile(npm, "#!/bin/sh\nmv node_modules removed; exit 1\n");
  expect(await upgrade()).toMatchObject({ code: 1, stderr: expect.stringContaining("the build failed") });
  await writeFile(npm, "#!/bin/sh\nmv removed node_modules\n");

  await migration(`${addTable} throw new Error("no such luck");`);
  expect(await upgrade()).toMatchObject({ code: 1, stderr: expect.stringMatching(/migration failed.*no such luck/) });
  expect(await findServer(home)).toBe(before.server);

  await migration(addTable);
  await pull("src/server/config.ts", 'if (process.argv[1]?.endsWith("server.js")) throw new Error("a bad release");');
  expect(await upgrade()).toMatchObject({ code: 1, stderr: expect.stringMatching(/upgrade failed.*a bad release/s) });
  expect(appliedMigrations(home.database)).toEqual(before.migrations);
  expect(await gateway()).toBe(before.gateway);
  await sh(dev, "true");

  await pull("src/server/config.ts", "");
  await appendFile(join(clone, "src/gateway/main.ts"), 'process.env.RELEASE = "next";');
  await appendFile(join(clone, "src/guest/main.ts"), 'process.env.RELEASE = "next";');
  expect(await upgrade()).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/Restarting the gateway.*Upgraded/s),
  });
  expect(appliedMigrations(home.database)).toContain("999-next");
  expect(appliedMigrations(`${home.database}.before-upgrade`)).toEqual(before.migrations);
  await expect.poll(gateway, PATIENCE).not.toBe(before.gateway);
  expect(await readdir(home.guestTools)).toHaveLength(2);
  expect((await upgrade()).stderr).toContain("already has this build");

  await sh(dev, "touch stop");
  const { exitCode, stdout, stderr } = await counter.result();
  expect(exitCode).toBe(7);
  expect(stdout).toBe(Array.from({ length: Number(stderr) }, (_, index) => `${index + 1}\n`).join(""));

  // This clone is now the older Berth.
  for (const command of [["upgrade", "--built"], ["setup"], ["backup", join(directory, "backup")]])
    expect((await cli(home, ...command)).stderr).toContain("written by a newer Berth");
  expect(existsSync(join(directory, "backup"))).toBe(false);

  await rm(clone, { recursive: true });
  await dev.restart();
  await restartServer(home);
  expect(await readdir(home.guestTools)).toHaveLength(1);
  await sh(dev, "test -e stop");
});
