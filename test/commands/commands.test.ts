import { createHash, randomBytes } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import type { Command } from "@berth/sdk";
import { describe, expect } from "vitest";
import { LIMITS } from "../../src/contract/limits.ts";
import { MiB } from "../../src/contract/units.ts";
import { mapLimited } from "../../src/lib/turns.ts";
import { PATIENCE, sh, test } from "../harness/index.ts";

const sha256 = (data: Uint8Array) => createHash("sha256").update(data).digest("hex");
const soFar = async (command: Command) =>
  Buffer.concat((await Array.fromAsync(command.output({ follow: false }))).map((chunk) => chunk.data)).toString();

test("each of 1,000 commands, 20 at once, has its output and exit code", async ({ machine }) => {
  const numbers = Array.from({ length: 1000 }, (_, index) => index);
  const results = await mapLimited(numbers, 20, (number) => machine.exec(["echo", "ok", String(number)]));
  expect(results.map(({ exitCode, stdout }) => [exitCode, stdout])).toEqual(
    numbers.map((number) => [0, `ok ${number}\n`]),
  );
});

test("a command runs where, as whom and with what it is told, and its arguments stay text", async ({ machine }) => {
  const script = 'printf "%s|" "$PWD" "$USER" "$A" "$@"; echo oops > /dev/stderr; exit 9';
  const result = await machine.exec(["sh", "-c", script, "sh", "$(id) 'x'", ""], {
    cwd: "/tmp",
    user: "user",
    env: { A: "é\n=" },
  });
  expect(result).toMatchObject({
    exitCode: 9,
    stdout: "/tmp|user|é\n=|$(id) 'x'||",
    stderr: "oops\n",
    truncated: false,
  });

  expect(await machine.exec(["no-such-program"])).toMatchObject({
    exitCode: 127,
    stderr: expect.stringContaining("no-such-program"),
  });
  await expect(machine.exec("true", { cwd: "/nowhere" })).rejects.toMatchObject({
    code: "invalid_argument",
    field: "cwd",
  });
  await expect(machine.exec("true", { user: "nobody-here" })).rejects.toMatchObject({
    code: "invalid_argument",
    field: "user",
  });
  expect(await machine.commands.list().toArray()).toHaveLength(2);
});

test("a command that leaves a child behind returns at once, and the child lives on", async ({ machine }) => {
  expect(await machine.exec("(sleep 1; echo late; touch wrote; sleep 600) & echo started")).toMatchObject({
    exitCode: 0,
    stdout: "started\n",
  });
  await expect.poll(() => sh(machine, "ls; pgrep -cx sleep"), PATIENCE).toBe("wrote\n1");
});

test("output that passes through a filter is all there", async ({ machine }) => {
  const script = "exec > >(sed s/^/-/ | tee log) 2>&1; echo one; echo two >&2";
  const results = await mapLimited(Array.from({ length: 30 }), 3, () => machine.exec(script));
  expect(new Set(results.map(({ stdout }) => stdout))).toEqual(new Set(["-one\n-two\n"]));
});

test("a kill or a timeout ends setsid children, and frees their port", async ({ machine }) => {
  const script =
    "setsid -f python3 -m http.server 8000 2>/dev/null; until curl -s localhost:8000 >/dev/null; do sleep 0.1; done; echo up; sleep 600";
  const gone = "! pgrep -f 'http[.]server' && ! ss -Hltn | grep :8000";

  const command = await machine.commands.start(script);
  await expect.poll(() => soFar(command), PATIENCE).toContain("up");
  await command.kill();
  expect(command.exitCode).toBe(137);
  await sh(machine, gone);

  expect(await machine.exec(script, { timeout: "3s" })).toMatchObject({ exitCode: 124, timedOut: true });
  await sh(machine, gone);
});

test("a signal reaches the command, and one that kills it is reported", async ({ machine }) => {
  const command = await machine.commands.start("trap 'echo got' USR1; echo ready; while :; do sleep 0.1 & wait; done");
  await expect.poll(() => soFar(command), PATIENCE).toContain("ready");
  await command.signal("usr1");
  await expect.poll(() => soFar(command), PATIENCE).toContain("got");
  await command.signal("SIGTERM");
  expect(await command.result()).toMatchObject({ exitCode: 143, signal: "SIGTERM" });
});

test("a process that exceeds the memory limit ends with a reason that says so, and the next command works", async ({
  berth,
}) => {
  const machine = await berth.machines.create({ memory: "200M" });
  const result = await machine.exec(["python3", "-c", "held = []\nwhile True: held.append(b'x' * 10_000_000)"]);
  expect(result).toMatchObject({ exitCode: 137, reason: expect.stringMatching(/out of memory.*200 MiB/) });
  expect(await machine.exec("echo next; exit 1")).toMatchObject({ stdout: "next\n", reason: null });
});

test("10 MB of random bytes come out, and go in, exactly", async ({ machine }) => {
  const out = await machine.exec("head -c 10000000 /dev/urandom | tee data; sha256sum < data >&2", {
    encoding: "bytes",
  });
  expect(Buffer.from(out.stderr).toString()).toContain(sha256(out.stdout));
  const stdin = randomBytes(10_000_000);
  expect((await machine.exec("sha256sum", { stdin })).stdout).toContain(sha256(stdin));
});

test("a reader that drops its connection and reads on from its cursor gets each byte once", async ({ machine }) => {
  const command = await machine.commands.start(
    "for i in $(seq 30); do seq 2000; echo $i >&2; sleep 0.02; done; exit 4",
  );
  const got = { stdout: "", stderr: "" };
  for (let cursor = 0, more = true; more; ) {
    more = false;
    for await (const chunk of command.output({ cursor })) {
      // Half of it, so that the next read starts in the middle of a stored record.
      const part = chunk.data.subarray(0, Math.ceil(chunk.data.length / 2) + 200);
      got[chunk.stream] += Buffer.from(part).toString();
      cursor += part.length;
      more = true;
      break;
    }
  }
  const lines = (count: number) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");
  expect(got.stdout === lines(2000).repeat(30)).toBe(true);
  expect([got.stderr, command.exitCode]).toEqual([lines(30), 4]);
});

describe("more output than a log holds", () => {
  const TOTAL = 120 * MiB;

  test("is cut in the middle, and the cut is marked", async ({ machine }) => {
    const command = await machine.commands.start(`echo first; head -c ${TOTAL - 11} /dev/zero; echo last`);
    await command.wait();
    const chunks = await Array.fromAsync(command.output());
    const kept = Buffer.concat(chunks.map((chunk) => chunk.data));
    const cuts = chunks.filter((chunk) => chunk.cut);
    expect(cuts.map((chunk) => chunk.cut + kept.length)).toEqual([TOTAL]);
    expect(kept.length).toBeLessThan(LIMITS.logHeadBytes + LIMITS.logTailBytes + 8 * MiB);
    expect(`${kept.subarray(0, 6).toString()}${kept.subarray(-5).toString()}`).toBe("first\nlast\n");
    expect(await command.result({ maxOutput: 5 })).toMatchObject({ stdout: "first", truncated: true, cursor: 5 });
  });

  test("waits for an attached reader, who gets all of it", async ({ machine }) => {
    const command = await machine.commands.start(`head -c ${TOTAL} /dev/urandom | tee data; touch finished`, {
      attach: true,
    });
    const size = () => sh(machine, "stat -c %s data || echo 0").then(Number);
    await expect.poll(size, PATIENCE).toBeGreaterThan(LIMITS.logTailBytes);
    await pause(1500);
    expect(await sh(machine, "ls")).toBe("data");

    const hash = createHash("sha256");
    for await (const chunk of command.output()) hash.update(chunk.data);
    expect(await sh(machine, "sha256sum data")).toContain(hash.digest("hex"));
  });
});

test("input waits for a command that is not reading", async ({ machine }) => {
  const command = await machine.commands.start("until [ -e go ]; do sleep 0.1; done; wc -c", { interactive: true });
  let written = false;
  const writing = command.write(Buffer.alloc(40 * MiB)).then(() => (written = true));
  await pause(1000);
  expect(written).toBe(false);
  await machine.files.write("go", "");
  await writing;
  await command.closeStdin();
  expect((await command.result()).stdout).toBe(`${40 * MiB}\n`);
});

test("a terminal has its size, follows a resize, and its screen can be drawn again", async ({ machine }) => {
  const shell = await machine.commands.start("PS1='> ' exec sh", { tty: { cols: 100, rows: 30 } });
  await shell.write("stty size\n");
  await expect.poll(() => soFar(shell), PATIENCE).toContain("30 100");
  await shell.resize({ cols: 50, rows: 10 });
  await shell.write("stty size; printf 'wr''ong\\rri''ght\\n'\n");
  await expect.poll(() => soFar(shell), PATIENCE).toMatch(/10 50[^]*right/);

  const screen = await shell.screen();
  expect(screen).toMatchObject({ cols: 50, rows: 10, data: expect.stringContaining("right") });
  expect(screen.data).not.toContain("wrong");
  await shell.write("exit 5\n");
  expect((await shell.result()).exitCode).toBe(5);
});

describe("a key", () => {
  test("makes repeats join or return the first run", async ({ machine }) => {
    const run = () => machine.exec("echo ran >> runs; sleep 0.5; echo $RANDOM; exit 2", { key: "install" });
    const results = await Promise.all([run(), run(), run()]);
    await machine.archive();
    results.push(await run());
    expect(new Set(results.map(({ id, stdout, exitCode }) => `${id} ${stdout} ${exitCode}`)).size).toBe(1);
    expect(await sh(machine, "cat runs")).toBe("ran");
  });

  test("is refused for a different command", async ({ machine }) => {
    await machine.exec("true", { key: "step" });
    for (const attempt of [
      machine.exec("false", { key: "step" }),
      machine.exec("true", { key: "step", env: { A: "1" } }),
    ].map((work) => work.catch((error) => error))) {
      expect(await attempt).toMatchObject({ code: "key_conflict", field: "key" });
    }
  });

  test("holds only for runs in this disk's history", async ({ machine }) => {
    const step = async (where: typeof machine, key: string) => (await where.exec(`echo ${key} >> runs`, { key })).id;
    const early = await step(machine, "early");
    await machine.snapshot("between");
    const forks = await machine.fork({ count: 2 });
    const late = await step(machine, "late");

    for (const fork of forks) {
      expect(await step(fork, "early")).toBe(early);
      expect(await step(fork, "late")).toBe(await step(fork, "late"));
      expect(await sh(fork, "xargs < runs")).toBe("early late");
    }
    const { undo } = await machine.rollback("between");
    expect(await step(machine, "early")).toBe(early);
    expect(await step(machine, "late")).not.toBe(late);
    expect(await sh(machine, "xargs < runs")).toBe("early late");
    await machine.rollback(undo!.id);
    expect(await step(machine, "late")).toBe(late);
  });
});
