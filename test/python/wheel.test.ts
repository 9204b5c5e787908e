// The built package, installed where there is nothing else, and used as its users do.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Berth, disconnectSsh } from "@berth/sdk";
import { afterAll, beforeAll, expect, onTestFinished, vi } from "vitest";
import { scratch } from "../clients/stand-in.ts";
import { PATIENCE, ROOT, sh, type TestServer, test } from "../harness/index.ts";
import { startSshd } from "../operations/sshd.ts";
import { python, VENV } from "./pytest.ts";

const empty = mkdtempSync(join(tmpdir(), "berth-wheel-"));
const installed = join(empty, "venv/bin/python");
afterAll(() => rmSync(empty, { recursive: true, force: true }));

async function succeed(...[args, env, program]: Parameters<typeof python>): Promise<string> {
  const { code, stdout, stderr } = await python(args, { PYTHONPATH: "", ...env }, program);
  expect({ code, stderr }, stdout).toEqual({ code: 0, stderr: "" });
  return stdout.trim();
}

const loginTo = (server: TestServer) => ({ BERTH_URL: server.url, BERTH_API_KEY: server.adminKey });

beforeAll(async () => {
  const pip = ["-m", "pip", "--quiet", "--disable-pip-version-check", "--no-cache-dir"];
  await succeed([
    ...pip,
    "wheel",
    "--no-index",
    "--no-deps",
    "--no-build-isolation",
    "-w",
    empty,
    join(ROOT, "sdk/python"),
  ]);
  await succeed(["-m", "venv", "--without-pip", join(empty, "venv")]);
  const from = ["--no-index", "--find-links", empty, "--find-links", join(VENV, "wheels")];
  await succeed([
    ...pip,
    "--python",
    installed,
    "install",
    "--no-compile",
    "--root-user-action=ignore",
    ...from,
    "berth-sdk",
  ]);
});

test("it is typed, and a program that leaves streams unfinished ends quietly", async ({ machine, server }) => {
  const program = `
import asyncio, pathlib, sys, berth
assert berth.__file__.startswith(sys.prefix) and pathlib.Path(berth.__file__).with_name("py.typed").exists()
client = berth.AsyncBerth()
async def first(text):
    command = await client.machines.ref("${machine.id}").commands.start(f"echo {text}; sleep 600")
    async for chunk in command.output():
        return chunk.data.decode()
print(asyncio.run(first("one")), asyncio.run(first("two")), sep="")
# This stdin is a pipe that stays open and silent.
berth.Berth().machines.ref("${machine.id}").exec("sleep 0.1", stdin=sys.stdin.buffer)
asyncio.run(client.machines.ref("${machine.id}").exec("sleep 0.1", stdin=sys.stdin.buffer))`;
  expect(await succeed(["-c", program], loginTo(server), installed)).toBe("one\ntwo");

  // Inside a machine it needs no address and no key.
  const lib = join(empty, "venv/lib");
  await machine.files.upload(join(lib, readdirSync(lib)[0] ?? "", "site-packages"), "/root/lib");
  await sh(machine, `PYTHONPATH=lib python3 -c 'import berth; berth.Berth().tasks.ref("self").checkpoints.save([1])'`);
  expect((await machine.task.checkpoints.get())?.data).toEqual([1]);
});

test("it reaches a server over ssh://, also after that connection has ended", async ({ machine, server }) => {
  const sshd = await startSshd(scratch(), server.home.root);
  for (const [name, value] of Object.entries(sshd.laptop)) vi.stubEnv(name, value);
  const url = `ssh://me@box?api=${new URL(server.url).port}`;
  onTestFinished(() => disconnectSsh(url).finally(() => vi.unstubAllEnvs()));
  await machine.services.add("web", "echo page > index.html; exec python3 -m http.server 8000", { port: 8000 });
  const program = `
import berth, httpx
client = berth.Berth()
machine = client.machines.get("${machine.id}")
berth.disconnect_ssh(client.address)
print(machine.exec("echo again").stdout, end="")
link = httpx.URL(machine.url(8000, public=True))
assert link.port != ${new URL(server.url).port}
print(httpx.get(f"http://127.0.0.1:{link.port}", headers={"host": link.netloc.decode()}, trust_env=False).text, end="")
try:
    berth.Berth("ssh://stranger@box").who_am_i()
except berth.ConnectionFailedError as error:
    print(error.permanent, error.hint)`;
  const printed = await succeed(["-c", program], { ...sshd.laptop, ...loginTo(server), BERTH_URL: url }, installed);
  expect(printed).toBe("again\npage\nTrue check that `ssh -l stranger box` works");

  // The TypeScript SDK, and so the command line, finds that same connection.
  expect((await new Berth({ url, apiKey: server.adminKey }).whoAmI()).operator).toBe(true);
  expect(sshd.logins()).toBe(2);
});

test("the example's agent survives the loss of its machine, and repeats nothing", async ({ berth, server }) => {
  const report = join(scratch(), "report");
  const steps = [
    "echo one >> notes; hostname > first",
    'echo two >> notes; [ "$(hostname)" != "$(cat first)" ] || { touch stuck; sleep 600; }',
    "cat notes",
  ];
  const agent = (...flags: string[]) =>
    succeed(
      [join(ROOT, "examples/durable-agent/agent.py"), "--report", report, ...flags, ...steps],
      loginTo(server),
      installed,
    );

  const running = agent();
  const machines = () => berth.machines.list({ state: "running" }).toArray();
  await expect.poll(async () => (await machines())[0]?.files.stat("stuck"), PATIENCE).toBeDefined();
  const [lost] = await machines();
  await lost?.delete();
  expect(await running).toContain(`lost ${lost?.name}`);
  expect(readFileSync(report, "utf8")).toBe("one\ntwo\n");

  expect(await agent("--task", lost?.taskId ?? "")).not.toContain("notes");
  expect(readFileSync(report, "utf8")).toBe("one\ntwo\n");
  expect(await machines()).toEqual([]);
});
