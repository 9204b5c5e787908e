import { hash, randomBytes } from "node:crypto";
import { expect } from "vitest";
import { PATIENCE, sh } from "../harness/index.ts";
import { soFar, type Tier } from "./fixtures.ts";

export function commands({ test, isolation, can }: Tier): void {
  test("a command has its streams, exit code, user, directory and variables", async ({ dev }) => {
    expect(dev.isolation).toBe(isolation);
    const script = "echo $(hostname) $(id -un) $PWD $A; cat >/dev/stderr; exit 3";
    const result = await dev.exec(script, { user: "user", cwd: "/etc", env: { A: "b" }, stdin: "in" });
    expect(result).toMatchObject({ stdout: "dev user /etc b\n", stderr: "in", exitCode: 3 });
    expect((await dev.exec(["nothing-of-the-kind"])).exitCode).toBe(127);
    const many = await Promise.all(Array.from({ length: 20 }, (_, n) => dev.exec(["echo", `${n}`])));
    expect(many.map(({ stdout }) => Number(stdout))).toEqual([...many.keys()]);
  });

  test("random bytes pass exactly through commands and files", async ({ dev }) => {
    const bytes = randomBytes(3_000_000);
    const echoed = await dev.exec("tee copy", { stdin: bytes, encoding: "bytes" });
    await dev.files.write("/root/made/up", bytes);
    for (const got of [echoed.stdout, await dev.files.read("/root/copy"), await dev.files.read("/root/made/up")])
      expect(hash("sha256", got)).toBe(hash("sha256", bytes));
  });

  test("a watch sees what a command writes", async ({ dev }) => {
    await sh(dev, "mkdir watched");
    for await (const event of dev.files.watch("/root/watched")) {
      if (event.type === "ready") await sh(dev, "touch watched/new");
      else if (event.path.endsWith("new")) break;
    }
  });

  test("a background child lives on, and a kill or a timeout takes the whole tree", async ({ dev }) => {
    await sh(dev, "sleep 601 &");
    const command = await dev.commands.start("setsid sleep 602 & echo up; sleep 603");
    await command.output().next();
    expect(await command.kill()).toMatchObject({ exitCode: 137 });
    expect(await dev.exec("setsid sleep 604 & sleep 605", { timeout: 0.5 })).toMatchObject({ exitCode: 124 });
    expect(await sh(dev, "pgrep -ax sleep | grep -v defunct | cut -d' ' -f2-; pkill -x sleep")).toBe("sleep 601");
  });

  test("a terminal has job control, and its programs hear of a resize and of signals", async ({ dev }) => {
    const shell = await dev.commands.start("PS1='> ' exec bash --norc", { tty: { cols: 100, rows: 30 } });
    const shows = (text: string) => expect.poll(() => soFar(shell), PATIENCE).toContain(text);
    await shell.write(
      `sh -c 'trap "stty size" WINCH; trap "echo TE""RM" TERM; stty size; while :; do sleep 0.2; done'\n`,
    );
    await shows("30 100");
    await shell.resize({ cols: 120, rows: 10 });
    await shows("10 120");
    await shell.signal("TERM");
    if (can.jobSignals) await shows("TERM\r");
    await shell.write("\x03");
    await expect.poll(async () => (await dev.exec("pgrep -f 'trap .stty'")).exitCode, PATIENCE).toBe(1);
    expect((await soFar(shell)).includes("TERM\r")).toBe(can.jobSignals);
    await shell.write("exit 5\n");
    expect((await shell.wait()).exitCode).toBe(5);
  });

  test("commands outlive sleep and the server, and each byte comes once", async ({ server, dev }) => {
    const command = await dev.commands.start("seq 50000; read; seq 50001 100000; exit 4", { interactive: true });
    await dev.sleep();
    await server.crash();
    expect((await dev.refresh()).state).toBe("asleep");
    await command.write("\n");
    await server.crash();
    const { stdout, exitCode } = await command.result();
    expect(exitCode).toBe(4);
    expect(stdout === Array.from({ length: 100_000 }, (_, n) => `${n + 1}\n`).join("")).toBe(true);
  });

  test("the agent comes back if it is killed, and an ordinary user cannot reach its line", async ({ dev }) => {
    expect((await dev.exec("pkill -9 berth-agent; sleep 60")).state).toBe("interrupted");
    const opened =
      "for f in /proc/{1,$(pgrep berth-agent)}/fd/{3,4}; do (: <$f || : >>$f) 2>/dev/null && echo $f; done; :";
    expect(await sh(dev, opened, { user: "user" })).toBe("");
  });

  test("it has what its capabilities say, and no more", async ({ dev }) => {
    const works = async (script: string, user = "root") => (await dev.exec(script, { user })).exitCode === 0;
    expect({
      systemd: await works("systemctl show -P Version"),
      docker: await works("docker version"),
      setuid: await works("sudo -n true", "user"),
      xattrs: await works(`touch x; python3 -c 'import os; os.setxattr("x", "user.a", b"b")'`),
    }).toEqual({ systemd: can.systemd, docker: can.docker, setuid: can.setuid, xattrs: can.xattrs });
  });
}
