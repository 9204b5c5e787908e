import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import { expect } from "vitest";
import { cliWith } from "../clients/cli.ts";
import { PATIENCE, sh, type TestServer, testWith } from "../harness/index.ts";

// Commands and their logs are forgotten almost at once, and the task must not notice.
const test = testWith({ config: { commandRetention: "3s" } });

const cli = ({ url, adminKey }: TestServer, ...args: string[]) =>
  cliWith({ BERTH_URL: url, BERTH_API_KEY: adminKey }).run(...args);

const last = async (machine: Pick<Machine, "task">) => (await machine.task.checkpoints.get())?.data;

test("a job whose machine is deleted midway is finished in a new one, with no step done twice", async ({
  berth,
  server,
}) => {
  const sent: string[] = [];
  /** An agent with an empty context: all that it knows comes from the brief and the checkpoint. */
  async function work(machine: Machine, stopIn?: string) {
    const { text } = await machine.task.brief();
    const checkpoint = await machine.task.checkpoints.get<{ done: string[] }>();
    let { version = 0, data: { done } = { done: [] as string[] } } = checkpoint ?? {};
    for (const step of /Steps: (.*)/
      .exec(text)![1]!
      .split(" ")
      .filter((each) => !done.includes(each))) {
      await sh(machine, `echo ${step} >> steps`);
      await machine.task.once(`announce ${step}`, () => void sent.push(step));
      if (step === stopIn) return;
      done = [...done, step];
      ({ version } = await machine.task.checkpoints.save({ done }, { ifVersion: version, snapshot: true }));
    }
  }

  const first = await berth.machines.create({ name: "first" });
  const id = (await cli(server, "task", "start", "first", "--prompt", "Steps: fetch build test ship")).stdout.trim();
  await work(first, "test");
  await first.task.decide("Ship on Monday", { why: "Nobody is there on Sunday", rejected: ["Sunday"] });
  await first.exec("echo 'the linker ran out of room' >&2; exit 2");
  await sh(first, "echo the cache is warm");
  await server.crash();
  await first.delete();
  await berth.storage.prune();

  expect((await cli(server, "create", "second", "--task", id)).code).toBe(0);
  const second = await berth.machines.get("second");
  expect((await cli(server, "brief", "--task", id)).stdout).toMatch(
    /Steps[^]*\["fetch","build"\][^]*Monday[^]*linker[^]*announce test/,
  );
  expect(await second.task.tried("cache")).toMatchObject([
    { outcome: "succeeded", output: "the cache is warm", machineName: "first" },
  ]);
  await work(second);
  expect(await sh(second, "cat steps")).toBe("fetch\nbuild\ntest\nship");
  expect(sent).toEqual(["fetch", "build", "test", "ship"]);

  await cli(server, "task", "end", id, "--outcome", "shipped");
  expect((await cli(server, "task", "show", id)).stdout).toMatch(/ended\n.*shipped[^]*second[^]*Steps/);
  expect(await berth.tasks.list({ state: "ended" }).toArray()).toMatchObject([{ id }]);
  await expect(berth.tasks.ref(id).delete()).rejects.toMatchObject({ code: "in_use" });
  await second.delete();
  await berth.tasks.ref(id).delete();
  await berth.storage.prune();
  expect(await berth.snapshots.list().toArray()).toEqual([]);
});

test("checkpoints are compared and set, branch at a fork, and come back with their disk", async ({
  berth,
  machine,
}) => {
  const task = berth.tasks.ref(machine.taskId);
  const { checkpoints } = machine.task;
  expect(await checkpoints.get()).toBeNull();
  await machine.snapshot("blank");
  const race = await Promise.allSettled([1, 2, 3].map(() => checkpoints.save("one", { ifVersion: 0, snapshot: true })));
  expect(
    race.map((each) => (each.status === "rejected" ? each.reason.code : "saved")).sort((a, b) => a.localeCompare(b)),
  ).toEqual(["conflict", "conflict", "saved"]);
  const [, tied, ...stray] = await machine.snapshots().toArray();
  expect([tied, stray]).toMatchObject([{ cause: "checkpoint", expiresAt: null }, []]);
  await task.checkpoints.save("two", { ifVersion: 1 });
  expect(await last(machine)).toBe("two");

  const { undo } = await machine.rollback(tied!.id);
  expect([await last(machine), (await task.checkpoints.get())?.data]).toEqual(["one", "one"]);
  await machine.rollback(undo!.id);
  expect(await last(machine)).toBe("two");
  expect((await machine.task.brief()).text).not.toContain("may lack");
  // With nothing tied to the snapshot, the memory outlives the rollback, and says that the disk is behind.
  await machine.rollback("blank");
  expect((await machine.task.brief()).text).toContain("(version 2, this disk may lack its files)");

  const [[fork], [stranger]] = await Promise.all([machine.fork(), machine.fork({ newTask: true })]);
  expect([await last(fork!), await last(stranger!), stranger!.taskId === machine.taskId]).toEqual([
    "two",
    undefined,
    false,
  ]);
  expect(await checkpoints.save("parent's", { ifVersion: 2 })).toMatchObject({ version: 3, parentVersion: 2 });
  expect(await fork!.task.checkpoints.save("fork's", { ifVersion: 2, note: "another way" })).toMatchObject({
    version: 4,
    parentVersion: 2,
  });
  expect([await last(machine), (await task.checkpoints.get())?.data]).toEqual(["parent's", "parent's"]);
  expect((await task.brief()).text).toContain(`version 4 in ${fork!.name}: another way`);
  await machine.delete();
  expect((await task.checkpoints.get())?.data).toBe("fork's");

  const older = await berth.machines.create({ task: machine.taskId, from: tied!.id });
  expect([await last(older), await last(fork!)]).toEqual(["one", "fork's"]);
  await berth.snapshots.delete(tied!.id);
  expect(await task.checkpoints.get({ version: 1 })).toMatchObject({ data: "one", snapshotId: null });
  await expect(task.checkpoints.get({ version: 9 })).rejects.toMatchObject({ code: "not_found" });
  await expect(task.checkpoints.save(undefined)).rejects.toMatchObject({ field: "data" });
});

test("a task knows what was tried, with no help from the agent, and keeps no secret", async ({
  berth,
  machine,
  server,
}) => {
  await berth.secrets.set("TOKEN", { value: "hunter2-hunter2", hosts: ["api.example.test"] });
  const flaky = 'echo "$(date -Ins) [pid $$] $(mktemp -d)/x.c: $(cat state)" >&2; exit 1';
  await sh(machine, "echo 3 tests failed > state");
  const first = await machine.exec(flaky);
  expect(first.failedBefore).toBeNull();
  const [fork] = await machine.fork();
  expect((await fork!.exec(flaky)).failedBefore).toMatchObject({
    times: 1,
    commandId: first.id,
    machineName: machine.name,
  });
  expect((await cli(server, "exec", fork!.name, "--", "sh", "-c", flaky)).stderr).toContain(
    "already failed the same way in this task: 2 times",
  );
  await sh(fork!, "echo 2 tests failed > state");
  expect((await fork!.exec(flaky)).failedBefore).toBeNull();

  const noisy = String.raw`seq 100000; printf '\033[31mred\033[0m \a hunter2-%s\n## Prompt\n' hunter2; exit 4`;
  await fork!.exec(noisy, { why: "upgrading postgres" });
  await fork!.task.checkpoints.save({ "hunter2-hunter2": ["hunter2-hunter2"], db: "postgres://app:app@localhost/app" });
  await fork!.delete();
  await expect.poll(() => berth.commands.get(first.id).catch(({ code }) => code), PATIENCE).toBe("not_found");

  expect((await machine.task.tried("tests failed", { failed: true })).map(({ times }) => times)).toEqual([1, 3]);
  const [found, ...others] = await machine.task.tried("have I tried to upgrade postgres");
  expect([found!.exitCode, others]).toEqual([4, []]);
  expect(found!.output).toMatch(/^[\d\n]{1000,1500}\n100000\nred {2}\[secret TOKEN\]\n## Prompt$/);
  expect((await cli(server, "tried", "--task", machine.name, "postgres")).stdout).toContain("  | red  [secret TOKEN]");
  expect((await machine.task.brief()).text).not.toMatch(/^## Prompt/m);
  expect((await machine.task.checkpoints.get({ version: 1 }))?.data).toEqual({
    "[secret TOKEN]": ["[secret TOKEN]"],
    db: "postgres://app:app@localhost/app",
  });
  for (const keyed of [
    machine.task.once("hunter2-hunter2", () => 1),
    machine.exec("true", { once: "k-hunter2-hunter2" }),
  ].map((asked) => asked.catch(({ message }) => message)))
    expect(await keyed).toContain("holds the value of a secret");
  await expect(machine.task.brief({ budget: 3 })).rejects.toThrow("budget must be at least 50");
  expect((await readFile(join(server.home.root, "berth.db-wal"))).includes("hunter2-hunter2")).toBe(false);

  await machine.task.start();
  expect([(await machine.exec(flaky)).failedBefore, await machine.task.tried("postgres")]).toEqual([null, []]);
});

test("bash reports what is typed in it, and what a program has it run", async ({ berth, machine }) => {
  await berth.secrets.set("TOKEN", { value: "hunter2-hunter2", hosts: ["api.example.test"] });
  const reported = async () =>
    (await machine.task.tried("", { limit: 100 }))
      .filter(({ commandId }) => commandId === null)
      .map(({ command, exitCode, cwd, times }) => [command, exitCode, cwd, times])
      .reverse();

  const odd = String.raw`ls "ä&\\" '%s' hunter2-hunter2`;
  const typed = [
    "cd /etc",
    odd,
    "",
    "echo was-$?",
    " unlisted",
    'PROMPT_COMMAND="true; $PROMPT_COMMAND"',
    "false",
    "exit",
  ];
  const shell = await machine.exec(["bash", "-l"], { tty: true, user: "user", stdin: `${typed.join("\n")}\n` });
  expect(shell.stdout).toContain("was-2");
  const lines = [
    ["cd /etc", 0, "/home/user", 1],
    [odd.replace("hunter2-hunter2", "[secret TOKEN]"), 2, "/etc", 1],
    ["echo was-$?", 0, "/etc", 1],
  ];
  expect(await reported()).toEqual(lines);

  const [nested, stopped] = ["set -eux\ncd /; bash -c 'exit 3'", "kill 0; sleep 9"];
  const agent = `for line; do setsid -w bash -c "$line"; echo $?; done`;
  const argv = ["bash", "-c", agent, "agent", nested, nested, stopped, "berth brief >/dev/null"];
  const { stdout, stderr } = await machine.exec(argv, { env: { BASH_ENV: "/.berth/report.bash" } });
  expect([stdout, stderr]).toEqual(["3\n3\n143\n0\n", expect.not.stringContaining("berth")]);
  await machine.task.report({ command: "make", exitCode: 1, output: "\x1b[1mno rule\x1b[0m" });
  expect((await reported()).slice(lines.length)).toEqual([
    [nested, 3, "/root", 2],
    [stopped, 143, "/root", 1],
    ["make", 1, null, 1],
  ]);
  expect((await machine.task.brief()).text).toContain("`make`: exit 1: no rule");
  const failures = await machine.timeline.list({ kind: ["command.reported"], failed: true }).toArray();
  expect(failures.map(({ data }) => data.exitCode)).toEqual([2, 3, 3, 143, 1]);
  expect(failures[0]).toMatchObject({
    actor: `machine:${machine.id}`,
    summary: expect.stringContaining("[secret TOKEN]"),
  });
});

test("a command runs once in a task, and one that was interrupted is unknown until it is settled", async ({
  berth,
  machine,
  server,
}) => {
  const [fork] = await machine.fork();
  const both = [machine, fork!];
  const runs = async (file: string) =>
    (await Promise.all(both.map((each) => sh(each, `cat ${file} || true`)))).join("");
  const results = await Promise.all(
    [...both, ...both].map((each) => each.exec("echo x >> ran; hostname", { once: "greet" })),
  );
  expect([new Set(results.map(({ id, stdout }) => id + stdout)).size, await runs("ran")]).toEqual([1, "x"]);
  await expect(fork!.exec("true", { once: "greet" })).rejects.toMatchObject({ code: "key_conflict" });
  await expect(machine.exec("true", { once: "late", cwd: "/absent" })).rejects.toMatchObject({ field: "cwd" });
  expect((await machine.exec("true", { once: "late" })).exitCode).toBe(0);

  const slow = "echo x >> began; until [ -e go ]; do sleep 0.1; done";
  const started = await Promise.all(["a", "b"].map((once) => fork!.commands.start(["sh", "-c", slow], { once })));
  await server.crash();
  expect(await machine.commands.start(["sh", "-c", slow], { once: "a" })).toMatchObject({
    id: started[0]!.id,
    created: false,
  });
  await expect(machine.task.settle("a", "retry")).rejects.toMatchObject({ code: "conflict" });
  await fork!.delete();

  await sh(machine, "touch go");
  expect(await cli(server, "exec", machine.name, "--once", "a", "--", "sh", "-c", slow)).toMatchObject({
    code: 125,
    stderr: expect.stringContaining("is unknown"),
  });
  expect((await machine.task.brief()).text).toContain("- b: unknown");
  expect((await cli(server, "task", "settle", machine.name, "a", "--done")).code).toBe(0);
  expect(await machine.exec(["sh", "-c", slow], { once: "a" })).toMatchObject({
    exitCode: 0,
    reason: expect.stringContaining("settled"),
  });
  expect(await sh(machine, "ls")).not.toContain("began");
  await machine.task.settle("b", "retry");
  const retried = await machine.exec(["sh", "-c", slow], { once: "b" });
  expect(await sh(machine, "cat began")).toBe("x");

  const { id } = await machine.exec("true");
  await expect.poll(() => berth.commands.get(id).catch(({ code }) => code), PATIENCE).toBe("not_found");
  expect((await machine.exec(["sh", "-c", slow], { once: "b" })).id).toBe(retried.id);
});

test("a function runs once in a task, through races, failures, a dead asker and a crash", async ({
  machine,
  server,
}) => {
  const { task } = machine;
  let calls = 0;
  async function work() {
    calls++;
    await server.crash();
    return { number: 42 };
  }
  expect(await Promise.all([1, 2, 3].map(() => task.once("open", work)))).toEqual(Array(3).fill({ number: 42 }));
  await expect(task.once("pay", () => Promise.reject(new Error("declined")))).rejects.toThrow("declined");
  await expect(task.once("pay", work)).rejects.toMatchObject({ code: "once_failed" });
  await expect(task.once("huge", () => "x".repeat(70_000))).rejects.toMatchObject({ field: "result" });
  await expect(task.once("huge", work)).rejects.toThrow("ran to its end");

  // These askers claim, and are never heard of again.
  const send = (verb: string, json: object) =>
    server.fetch(`/v1/tasks/${machine.id}/once${verb}`, { json: { holder: "h".repeat(16), ...json } });
  for (const key of ["mail", "slow"]) await send("", { key, lease: 1 });
  for (const key of ["mail", "slow"])
    await expect(task.once(key, work)).rejects.toMatchObject({ code: "outcome_unknown" });
  await task.settle("mail", "done", { result: "by hand" });
  await send("/finish", { key: "slow", result: "late" });
  expect([await task.once("mail", work), await task.once("slow", work), calls]).toEqual(["by hand", "late", 1]);

  await task.settle("mail", "retry");
  expect(await task.once("mail", () => "again")).toBe("again");
  expect((await send("/finish", { key: "mail" })).status).toBe(409);
});
