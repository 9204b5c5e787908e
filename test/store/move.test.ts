import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Berth } from "@berth/sdk";
import { expect, onTestFinished, test, vi } from "vitest";
import { stopServerAlone } from "../../src/cli/operator/server-process.ts";
import type { Home } from "../../src/lib/home.ts";
import { updateConfig } from "../../src/server/config.ts";
import { refuseAnothersDatabase } from "../../src/server/database.ts";
import { removeDatabase } from "../../src/server/database-file.ts";
import { openStore } from "../../src/store/store.ts";
import { ROOT, sh } from "../harness/index.ts";
import { POSTGRES_PASSWORD, startPostgres } from "../harness/postgres.ts";
import { freePort } from "../harness/server.ts";
import { cli, homeIn, logOf, scratch, serve, setUpSmallHome, succeed } from "../operations/small-home.ts";
import { environmentFor, outcome } from "../setup/launcher.ts";

async function withUrl(home: Home, url: string, program: string, ...args: string[]): Promise<string> {
  const env = { ...environmentFor(home), BERTH_DATABASE_URL: url };
  const { code, stdout, stderr } = await outcome(process.execPath, [join(ROOT, `dist/${program}.js`), ...args], env);
  expect(stdout + stderr).not.toContain(POSTGRES_PASSWORD);
  return `${String(code)}: ${stdout}${stderr}`;
}

test("a home moves to PostgreSQL under a running command, outlives its crash, and is backed up and restored", async () => {
  const postgres = await startPostgres();
  onTestFinished(async () => postgres[Symbol.asyncDispose]());
  const directory = await scratch();
  const [home, backup] = [homeIn(directory, "home"), join(directory, "backup")];
  await setUpSmallHome(home);
  const berth = await serve(home);
  const dev = await berth.machines.create({ labels: { team: "a" } });
  await sh(dev, "echo marmalade > kept");
  await dev.snapshot({ name: "before" });
  const command = await dev.commands.start("until [ -e stop ]; do usleep 20000; done; echo done; exit 7");
  const story = await dev.timeline.list().toArray();

  const move = (url = postgres.url) => withUrl(home, url, "cli", "move-database");
  expect(await move()).toMatch(/^1: .*a server is running/);
  await stopServerAlone(home);
  expect(await withUrl(home, postgres.url, "server")).toMatch(/^1: .*move-database/);
  expect(await move("")).toMatch(/BERTH_DATABASE_URL is not set/);
  expect(await move("mysql://localhost/db")).toMatch(/not a PostgreSQL URL/);
  const sqlite = () => Promise.all(["", "-wal"].map((suffix) => readFile(home.database + suffix, "base64")));
  const untouched = await sqlite();
  const moved = await move();
  expect(moved).toMatch(/^0: Moved and compared \d\d+ rows of \d\d tables, and verified [1-9]\d* events/);
  expect(await move()).toMatch(/^0: .*already on PostgreSQL/);
  // As if the first run had died after its commit.
  await rm(home.databaseUrl);
  expect(await move()).toBe(moved);
  const empty = await postgres.createDatabase();
  expect(await move(empty)).toMatch(/^1: .*no longer on SQLite/);
  expect(await withUrl(home, empty, "server")).toMatch(/^1: .*is empty, and this home's state is in another/);
  const foreign = await postgres.createDatabase();
  {
    await using store = await openStore(foreign);
    await store.db.insertInto("projects").values({ id: "p-other", name: "default", createdAt: 0 }).execute();
  }
  expect(await withUrl(home, foreign, "server")).toMatch(/^1: .*holds the state of another home/);
  vi.stubEnv("BERTH_DATABASE_URL", `${postgres.url}&application_name=same`);
  await refuseAnothersDatabase(home).finally(() => vi.unstubAllEnvs());

  await serve(home);
  expect((await dev.timeline.list().toArray()).slice(0, story.length)).toEqual(story);
  expect(await dev.timeline.list({ search: "marmalade" }).toArray()).not.toEqual([]);
  expect(await berth.machines.list({ label: ["team=a"] }).toArray()).toMatchObject([{ id: dev.id }]);
  const doctor = async () => (await cli(home, "doctor")).stdout;
  expect(await doctor()).toMatch(/^ok +database +PostgreSQL \(database berth1/m);
  const { areas } = JSON.parse(await succeed(home, "df", "--json"));
  expect(areas.find(({ kind }: { kind: string }) => kind === "database").bytes).toBeGreaterThan(5e6);

  const stopping = await dev.commands.start("sleep 1; touch stop");
  await postgres.stop("SIGQUIT");
  const impatient = new Berth({ socketPath: home.socket, retry: { outage: 0 } });
  const waiting = berth.machines.get(dev.id);
  const [finding, answer] = await Promise.all([doctor(), impatient.machines.get(dev.id).catch((error) => error)]);
  expect(finding).toMatch(/^fail +database .*is unavailable/m);
  expect(answer).toMatchObject({ code: "unavailable", message: expect.stringContaining("PostgreSQL") });
  await postgres.start();
  expect(await waiting).toMatchObject({ id: dev.id });
  await stopping.result();
  expect(await command.result()).toMatchObject({ exitCode: 7, stdout: "done\n" });
  expect(logOf(home)).not.toContain(POSTGRES_PASSWORD);
  await dev.snapshot({ name: "after" });
  expect(await sqlite()).toEqual(untouched);

  expect(await succeed(home, "backup", backup)).toContain("machines: 1, snapshots: 2");
  const other = homeIn(directory, "other");
  expect(await withUrl(other, postgres.url, "cli", "restore", backup)).toMatch(/^1: .*is not empty/s);
  expect(existsSync(other.root)).toBe(false);
  expect(await withUrl(other, empty, "cli", "restore", backup)).toMatch(/^0: Restored.*Moved/s);
  expect(await readFile(other.databaseUrl, "utf8")).toBe(`${empty}\n`);
  await updateConfig(other, { listen: await freePort(), sshListen: await freePort() });
  expect(await sh(await (await serve(other)).machines.get(dev.id), "cat kept")).toBe("marmalade");

  await stopServerAlone(other);
  await rm(other.databaseUrl);
  await removeDatabase(other.database);
  expect(await withUrl(other, postgres.url, "server")).toMatch(/^1: .*holds the state of another home/);
  await writeFile(other.databaseUrl, empty);
  await using fleet = await openStore(empty);
  const host = { name: "a", address: "127.0.0.1:1", healthy: 0, draining: 0, epoch: 0, leaseUntil: 0 } as const;
  await fleet.db.insertInto("hosts").values(host).execute();
  expect((await cli(other, "backup", join(directory, "of-a-fleet"))).stderr).toContain("pg_dump");
  expect(await withUrl(other, empty, "server")).toMatch(/^1: .*is a fleet's/);
}, 600_000);
