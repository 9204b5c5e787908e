import { createHash, randomBytes } from "node:crypto";
import { expect } from "vitest";
import { collect, count, exited, PATIENCE, sh, spec, test } from "./fixtures.ts";

const sha256 = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
const text = (data: string, close = false) => ({ data: Buffer.from(data), close });
const tty = { cols: 80, rows: 24 };

test("a command's two streams and its exit code arrive apart", async ({ guest }) => {
  const result = await collect(guest.run(spec("echo out; echo err >/dev/stderr; exit 3", { user: "user" })));
  expect(result).toMatchObject({ stdout: "out\n", stderr: "err\n", end: exited(3) });
});

test("300 commands, 20 at once, each have their own output", async ({ guest }) => {
  const worker = async (_: unknown, lane: number) => {
    for (let round = 0; round < 15; round++) {
      const word = `${lane}-${round}`;
      expect(await collect(guest.run(spec(["echo", word])))).toMatchObject({ stdout: `${word}\n`, end: exited(0) });
    }
  };
  await Promise.all(Array.from({ length: 20 }, worker));
});

test("bytes pass through stdin and stdout unchanged", async ({ guest }) => {
  const data = randomBytes(20 << 20);
  const cat = spec(["cat"], { openStdin: true });
  const [result, taken] = await Promise.all([collect(guest.run(cat)), guest.input(cat.id, { data, close: true })]);
  expect([sha256(result.bytes), taken]).toEqual([sha256(data), { open: false }]);
});

test("a command starts as a login would", async ({ guest }) => {
  const script = `id -un; id -Gn | tr ' ' '\\n' | grep -x sudo; pwd; echo $HOME $X; umask; cat /proc/self/oom_score_adj
    cut -d' ' -f6 /proc/$$/stat | grep -cx $$`;
  expect(await sh(guest, script, { user: "user", env: { X: "y" } })).toBe(
    "user\nsudo\n/home/user\n/home/user y\n0022\n1000\n1",
  );
  const status = await collect(guest.run(spec(["cat", "/proc/self/status"], { user: "user" })));
  expect(status.stdout.match(/^(SigBlk|SigIgn|CapPrm|CapEff):\s0+$/gm)).toHaveLength(4);
  expect(status.stdout).toMatch(/^Uid:(\s1000){4}$/m);
  expect((await collect(guest.run(spec(["ls", "/proc/self/fd"])))).stdout).toBe("0\n1\n2\n3\n");
  expect(await sh(guest, "id -u; id -g", { user: "4242:sudo" })).toBe("4242\n27");
});

test("a wrong user or directory is refused by name, and leaves no record", async ({ guest }) => {
  for (const [field, more] of [
    ["user", { user: "nobody-here" }],
    ["user", { user: "user:none" }],
    ["cwd", { cwd: "/missing" }],
    ["cwd", { cwd: "/etc/passwd" }],
    ["cwd", { cwd: "/root", user: "user" }],
  ] as const) {
    const wrong = spec(["true"], more);
    await expect(collect(guest.run(wrong))).rejects.toMatchObject({ code: "invalid_argument", field });
    expect(await guest.list()).not.toContain(wrong.id);
  }
  await expect(collect(guest.follow("c-none", 0))).rejects.toMatchObject({ code: "not_found" });
});

test("a program that cannot run ends as in a shell", async ({ guest }) => {
  expect(await collect(guest.run(spec(["no-such"])))).toMatchObject({
    end: exited(127),
    stderr: "berth: no-such: command not found\n",
  });
  expect((await collect(guest.run(spec(["/etc/passwd"])))).end).toEqual(exited(126));
  await sh(guest, "echo 'echo ran $1' >/tmp/plain; chmod +x /tmp/plain");
  expect((await collect(guest.run(spec(["/tmp/plain", "it"])))).stdout).toBe("ran it\n");
});

test("a background child holds nothing up, may write later, and can still be killed", async ({ guest }) => {
  const parent = spec(
    "(until [ -e /tmp/go ]; do sleep 0.02; done; seq 200000; touch /tmp/wrote; exec sleep 601) & echo first",
  );
  expect(await collect(guest.run(parent))).toMatchObject({ stdout: "first\n", end: exited(0) });
  await guest.forget(parent.id);
  await sh(guest, "touch /tmp/go");
  await expect.poll(() => count(guest, "sleep 601"), PATIENCE).toBe(1);
  await guest.kill(parent.id);
  expect(await count(guest, "sleep 601")).toBe(0);
});

test("a timeout ends the whole tree, detached children too", async ({ guest }) => {
  const { end } = await collect(guest.run(spec("(setsid sleep 602 &); sleep 602", { timeoutMs: 300 })));
  expect(end).toMatchObject({ type: "exit", code: null, signal: 9, timedOut: true });
  expect(await count(guest, "sleep 602")).toBe(0);
});

test("a run is idempotent until it is forgotten", async ({ guest }) => {
  const once = spec("echo x >>/tmp/runs");
  await Promise.all([collect(guest.run(once)), collect(guest.run(once))]);
  expect((await collect(guest.run(once))).end).toEqual(exited(0));
  expect(await sh(guest, "wc -l </tmp/runs")).toBe("1");
  await guest.forget(once.id);
  expect(await guest.list()).not.toContain(once.id);
});

test("across lost connections each byte comes once, and an unread command is held back", async ({ sandbox, guest }) => {
  const long = spec("seq 5000000; touch /tmp/seq-done");
  const stored: Uint8Array[] = [];
  let offset = 0;
  for (let round = 0; round < 5; round++) {
    const server = sandbox.connect();
    for await (const event of round === 0 ? server.run(long) : server.follow(long.id, offset)) {
      if (event.type !== "output") continue;
      // The last chunk of a round is received and never stored, as when a server dies in between.
      if (offset > (round + 1) * 500_000) break;
      stored.push(event.data);
      offset += event.data.length;
    }
    server.close();
  }
  const stalled = guest.follow(long.id, offset);
  expect(await sh(guest, "sleep 0.5; ls /tmp/seq-done || echo held")).toBe("held");
  const rest = await collect(stalled);
  expect(sha256(Buffer.concat([...stored, rest.bytes]))).toBe(
    (await sh(guest, "seq 5000000 | sha256sum")).slice(0, 64),
  );
  await expect(collect(guest.follow(long.id, 0))).rejects.toMatchObject({ code: "conflict" });
});

test("repeated input is dropped, a gap is refused, and a closed stdin is reported", async ({ guest }) => {
  const cat = spec(["cat"], { openStdin: true });
  const result = collect(guest.run(cat));
  const at = (offset: number) => ({ from: { writer: "w", offset } });
  expect(await guest.input(cat.id, { ...text("abc"), ...at(0) })).toEqual({ open: true });
  await expect(guest.input(cat.id, { ...text("x"), ...at(9) })).rejects.toMatchObject({ code: "conflict" });
  await guest.input(cat.id, { ...text("bcde", true), ...at(1) });
  expect((await result).stdout).toBe("abcde");

  const deaf = spec("head -c 1 >/dev/null", { openStdin: true });
  const ended = collect(guest.run(deaf));
  expect(await guest.input(deaf.id, { data: Buffer.alloc(8 << 20), close: false })).toEqual({ open: false });
  expect((await ended).end).toEqual(exited(0));
});

test("a terminal is the command's own, and can be resized and ended with ^D", async ({ guest }) => {
  const shell = spec("read; stty size >/dev/tty; stat -c %U $(tty); cat; seq 30000", { tty, user: "user" });
  const result = collect(guest.run(shell));
  await guest.resize(shell.id, { cols: 120, rows: 40 });
  await guest.input(shell.id, text("\nunfinished", true));
  const { stdout, end } = await result;
  expect(stdout).toContain("40 120\r\nuser\r\n");
  expect([stdout.endsWith("29999\r\n30000\r\n"), end]).toEqual([true, exited(0)]);
});

test("a long paste into a terminal waits for its reader, and ends with it", async ({ guest }) => {
  const data = Buffer.from("a line\n".repeat(100_000));
  const [whole, part] = [spec("wc -c >/tmp/pasted", { tty }), spec("head -n 1", { tty })];
  const results = [whole, part].map((it) => collect(guest.run(it)));
  await guest.input(whole.id, { data, close: true });
  expect(await guest.input(part.id, { data, close: false })).toEqual({ open: false });
  await Promise.all(results);
  expect(await sh(guest, "cat /tmp/pasted")).toBe("700000");
});

test("a signal reaches the foreground job of a login shell", async ({ guest }) => {
  const login = { ...spec("", { tty }), shell: undefined };
  const result = collect(guest.run(login));
  await guest.input(login.id, text("sleep 603\n"));
  await expect.poll(() => count(guest, "sleep 603"), PATIENCE).toBe(1);
  await guest.signal(login.id, 15);
  await guest.input(login.id, text("echo $0 saw $?; exit 4\n"));
  expect(await result).toMatchObject({ stdout: expect.stringContaining("-bash saw 143"), end: exited(4) });
});
