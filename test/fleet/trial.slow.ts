// The trial as a user runs it, from outside its network namespace.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { groupOf } from "../../deploy/trial/computers.ts";
import { findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { run } from "../../src/lib/programs.ts";
import { cliWith } from "../clients/cli.ts";
import { ROOT } from "../harness/index.ts";
import { PATIENCE } from "./fixtures.ts";

const directory = `/var/tmp/berth-t${randomBytes(4).toString("hex")}`;
const env = { ...process.env, BERTH_TRIAL: directory };
// The script would first install what the tests have installed already.
const COMMAND = ["--mount", process.execPath, join(ROOT, "deploy/trial/main.ts")];
const trial = (...args: string[]) => run("unshare", [...COMMAND, ...args], { env });

async function start() {
  const child = spawn("unshare", [...COMMAND, "--port=0", "--ssh-port=0"], { env });
  onTestFinished(async () => {
    await trial("down");
  });
  let said = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (said += text));
  const ended = once(child, "close");
  await expect.poll(() => said, { ...PATIENCE, timeout: 240_000 }).toMatch(/deletes it|error:/);
  const [, BERTH_URL = "", BERTH_API_KEY = ""] = /export BERTH_URL=(\S+) BERTH_API_KEY=(\S+)/.exec(said) ?? [];
  expect(BERTH_URL, said).toMatch(/^http:\/\/127\.0\.0\.1:/);
  return { child, ended, said, cli: cliWith({ BERTH_URL, BERTH_API_KEY }) };
}

/** The trial's files, cgroups and processes. */
async function traces(): Promise<string[]> {
  const groups = (await findCgroupLayout()).all.map((root) => join(root, groupOf(join(directory, "fleet"))));
  const pids = (await readdir("/proc")).filter((name) => /^\d+$/.test(name));
  const commands = await Promise.all(pids.map((pid) => readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "")));
  return [...[directory, ...groups].filter(existsSync), ...commands.filter((each) => each.includes(directory))];
}

test("one command starts a fleet, what it says to type works, and Ctrl-C removes it all", {
  timeout: 600_000,
}, async () => {
  const network = () =>
    Promise.all([run("ip", ["route", "show", "table", "all"]), run("nft", ["-s", "list", "ruleset"])]);
  const before = await network();
  await expect(trial("cut", "host-1")).rejects.toThrow("no trial fleet is running");
  const { child, ended, said, cli } = await start();
  expect(await network()).toEqual(before);

  const typed = await cli.script((said.match(/^ {2}\.\/berth .*$/gm) ?? []).join("\n").replaceAll("./berth", "berth"));
  expect(typed).toMatchObject({ code: 0, stdout: expect.stringMatching(/host-1.*host-2.*hello\n$/s) });
  expect(await trial("nomad", "job", "status")).toMatch(/berth-server +service.*running/);
  await expect(trial()).rejects.toThrow("a trial fleet is running");
  await expect(trial("cut", "host-3")).rejects.toThrow("host-1, host-2");
  await trial("off", "host-1");
  await expect.poll(() => cli.ok("hosts"), PATIENCE).toMatch(/host-1 .*lost/);
  await trial("on", "host-1");
  await expect.poll(() => cli.ok("hosts"), PATIENCE).toMatch(/host-1 .*ready/);

  child.kill("SIGINT");
  expect(await ended).toEqual([0, null]);
  expect(await traces()).toEqual([]);
});

test("down removes what a trial that was killed left behind", { timeout: 600_000 }, async () => {
  const { child, ended, cli } = await start();
  await cli.ok("create");
  const hub = await readFile(`/proc/${child.pid}/task/${child.pid}/children`, "utf8");
  child.kill("SIGSTOP");
  process.kill(Number(hub), "SIGKILL");
  child.kill("SIGKILL");
  await ended;
  expect(await traces()).toContain(directory);
  await trial("down");
  expect(await traces()).toEqual([]);
});
