import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { AgentName, Berth } from "@berth/sdk";
import { afterAll, expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { createNames } from "../gateway/world/names.ts";
import { sh, testWith } from "../harness/index.ts";
import { ANSWER, COMMAND, HOSTS, startModel } from "./model.ts";

const KEY = `key_${randomBytes(18).toString("hex")}`;
const directory = await mkdtemp(join(tmpdir(), "berth-agents-"));
const model = await startModel({ directory, names: await createNames(directory), key: KEY });
afterAll(async () => {
  model.close();
  await rm(directory, { recursive: true });
});
const test = testWith({
  images: ["agents"],
  config: { allowPrivate: [`${model.address}/32`] },
  env: { NODE_EXTRA_CA_CERTS: model.caFile, NO_PROXY: "*", no_proxy: "*" },
});

/** A flag to a parser, and commands to a shell. */
const PROMPT = '--version; $(touch injected) `touch injected` isn\'t "shell"';
/** Agents write these at their first run. A diff shows them, since they decide what later runs do. */
const SETTINGS = /^\/root\/(\.claude\.json|\.config\/opencode\/.*|\.pi\/agent\/auth\.json)$/;
const AGENTS: [AgentName, keyof typeof HOSTS, args?: string[]][] = [
  ["claude", "ANTHROPIC_API_KEY"],
  ["codex", "OPENAI_API_KEY"],
  ["gemini", "GEMINI_API_KEY", ["--model", "gemini-2.5-pro"]],
  ["opencode", "ANTHROPIC_API_KEY"],
  ["pi", "ANTHROPIC_API_KEY"],
];

async function machineWith(berth: Berth, variable: keyof typeof HOSTS) {
  await berth.secrets.set(variable, { value: KEY, hosts: [HOSTS[variable]] });
  const machine = await berth.machines.create({ name: "dev", image: "agents", secrets: [variable] });
  await machine.files.mkdir("/root/app");
  return machine;
}

test("a machine without the key or the agent is told the commands that it needs", async ({ server, machine }) => {
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey, KEY });
  const start = (...args: string[]) => cli.run("agent", machine.name, ...args, "--unattended");
  const keyless = await start("codex", "hello");
  const grant = `berth secret grant ${machine.name} OPENAI_API_KEY`;
  const commands = `berth secret set OPENAI_API_KEY --host api.openai.com && ${grant}`;
  expect(keyless).toMatchObject({ code: 125, stderr: expect.stringContaining(`hint: ${commands}\n`) });
  expect(await cli.script(`echo "$KEY" | ${commands}`)).toMatchObject({ code: 0 });
  expect((await start("codex", "hello")).stderr).toMatch(/codex is not installed.*--image agents/s);
  expect((await start("codex", "fix", "it")).stderr).toContain("in quotes");
  expect((await start("emacs", "hello")).stderr).toContain("opencode");
  expect(await machine.snapshots().toArray()).toEqual([]);
});

test.for(AGENTS)(
  "%s does a task unattended, with a key that it cannot read",
  async ([agent, variable, args], { berth }) => {
    const machine = await machineWith(berth, variable);
    model.bodies.length = 0;
    const run = await machine.agents.start(agent, PROMPT, { cwd: "/root/app", unattended: true, timeout: "2m", args });
    const { exitCode, stdout, stderr } = await run.result();
    expect({ exitCode, stdout }, stderr).toEqual({ exitCode: 0, stdout: expect.stringContaining(ANSWER) });
    expect(model.bodies.some((body) => body.includes(JSON.stringify(PROMPT).slice(1, -1)))).toBe(true);
    const changed = (await machine.diff().toArray()).filter(({ type }) => type !== "directory").map(({ path }) => path);
    expect.soft(changed.filter((path) => !SETTINGS.test(path))).toEqual(["/root/app/result.txt"]);
    const reported = (await machine.task.tried()).filter(({ commandId }) => commandId === null);
    expect(reported).toMatchObject([{ command: COMMAND, exitCode: 0, cwd: "/root/app" }]);
    expect(await sh(machine, `printenv ${variable}`)).not.toContain(KEY);
  },
);

test("an agent's terminal is left and attached again, with no first-run questions", async ({ server, berth }) => {
  const machine = await machineWith(berth, "ANTHROPIC_API_KEY");
  const cli = cliWith({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });
  const terminal = await cli.terminal();
  await terminal.type("berth agent dev claude 'write the result' --user user -- --permission-mode manual");
  await terminal.shows("Do you want to proceed?");
  await terminal.press("C-p", "C-q");
  await terminal.shows(/berth attach c/);
  await server.crash();

  const [command] = await machine.commands.list({ state: "running" }).toArray();
  await terminal.type(`clear; berth attach ${command!.id}`);
  await terminal.shows("Do you want to proceed?");
  await terminal.press("Enter");
  await terminal.shows(ANSWER);
  expect(await cli.ok("diff", "dev")).toContain("/home/user/result.txt");
  expect(await cli.json("task", "show", "dev")).toMatchObject({ prompt: "write the result" });
});
