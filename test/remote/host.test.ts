// `berth host` as a process, with real machines.
import { readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { PATIENCE, ROOT, sh, testWith } from "../harness/index.ts";
import { outcome } from "../setup/launcher.ts";

const test = testWith({ remote: true });

test("a command outlives its host's process: it runs once, and its reader misses nothing", async ({ server }) => {
  const host = server.host!;
  // Not the fixture's, which allows no error in the log: upkeep may well meet the host while it is away.
  const machine = await server.berth.machines.create();
  const script = "echo ran >> runs; echo before; until [ -e go ]; do sleep 0.1; done; seq 20000; exit 7";
  const command = await machine.commands.start(script);
  let heard = "";
  const reading = (async () => {
    for await (const { data } of command.output()) heard += Buffer.from(data).toString();
  })();
  await expect.poll(() => heard, PATIENCE).toBe("before\n");

  await host.crash();
  await expect.poll(() => machine.files.write("go", ""), PATIENCE).toBeDefined();
  await reading;
  expect(heard).toBe(`before\n${Array.from({ length: 20_000 }, (_, at) => `${at + 1}\n`).join("")}`);
  expect(await command.result()).toMatchObject({ exitCode: 7 });
  expect(await sh(machine, "cat runs")).toBe("ran");
  await sh(machine, "berth brief");
  const ids = [...host.log().matchAll(/"id":"(h-\w+)"/g)].map(([, id]) => id);
  expect(ids).toEqual([ids[0], ids[0]]);
});

test("a home has one host, under one name and with a host's certificate, and is no server's", async ({ server }) => {
  const host = server.host!;
  const directory = join(server.home.root, "fleet");
  const run = (program: string, ...args: string[]) =>
    outcome(process.execPath, [join(ROOT, "dist", program), ...args], { ...process.env, BERTH_HOME: host.home.root });
  const refusal = async (...flags: string[]) => (await run("host.js", "--listen", "127.0.0.1:0", ...flags)).stderr;

  await run("cli.js", "cert", "init", directory);
  const authority = await readFile(join(directory, "authority.pem"), "utf8");
  expect((await run("cli.js", "cert", "init", directory)).stderr).toContain("a fleet may depend on it");
  expect(await readFile(join(directory, "authority.pem"), "utf8")).toBe(authority);
  expect((await run("cli.js", "cert", "issue", directory, "host", "../x")).stderr).toContain("cannot be a host's name");
  await run("cli.js", "cert", "issue", directory, "host", "other");
  const other = join(directory, "host-other.pem");
  expect((await stat(other)).mode & 0o777).toBe(0o600);

  expect(await refusal("--cert", other)).toContain("already running");
  await host.stop("SIGTERM");
  expect(await refusal()).toContain("cannot read this host's certificate");
  expect(await refusal("--cert", other)).toContain(String.raw`is the home of host \"remote\"`);
  await writeFile(other, (await readFile(other, "utf8")).replaceAll("\n", "\r\n"));
  expect(await refusal("--cert", other)).toContain(String.raw`is the home of host \"remote\"`);
  expect((await run("server.js")).stderr).toContain("is the home of a fleet's host");
});
