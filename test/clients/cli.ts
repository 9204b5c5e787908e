// Runs the built command line as a user does: through pipes, in a shell, or in a terminal.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { run } from "../../src/lib/programs.ts";
import { PATIENCE, ROOT } from "../harness/index.ts";
import { scratch } from "./stand-in.ts";

export type Cli = ReturnType<typeof cliWith>;

/** `settings` alone say where the server is. Each call gives a new, empty home and working directory. */
export function cliWith(settings: Record<string, string>) {
  const cwd = scratch();
  const env = { PATH: `${ROOT}:${process.env.PATH}`, HOME: cwd, LANG: "C.UTF-8", SHELL: "/bin/sh", ...settings };

  function launch(program: string, args: string[]) {
    const child = spawn(program, args, { cwd, env });
    onTestFinished(() => void child.kill("SIGKILL"));
    const said = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (said.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (said.stderr += text));
    return {
      child,
      says: (text: string) => expect.poll(() => said.stdout + said.stderr, PATIENCE).toContain(text),
      ended: once(child, "close").then(([code]) => ({ code: code as number | null, ...said })),
    };
  }

  const start = (...args: string[]) => launch(join(ROOT, "berth"), args);

  async function ok(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await start(...args).ended;
    expect(code, `berth ${args.join(" ")}: ${stderr}`).toBe(0);
    return stdout.trimEnd();
  }

  /** A tmux window of 100 by 30 that runs sh. */
  async function terminal() {
    const tmux = (...args: string[]) =>
      run("tmux", ["-S", join(cwd, "tmux"), "-f", "/dev/null", ...args], { cwd, env });
    await tmux("new-session", "-d", "-x", "100", "-y", "30", "env PS1='local> ' sh");
    onTestFinished(async () => {
      await tmux("kill-server");
    });
    const screen = () => tmux("capture-pane", "-p", "-J");
    return {
      screen,
      shows: (text: string | RegExp) => expect.poll(screen, PATIENCE).toMatch(text),
      type: (text: string) => tmux("send-keys", "-l", `${text}\r`),
      press: (...keys: string[]) => tmux("send-keys", ...keys),
      resize: (cols: number, rows: number) => tmux("resize-window", "-x", `${cols}`, "-y", `${rows}`),
      state: async (name: string) => (await tmux("display", "-p", `#{${name}}`)).trim(),
    };
  }

  return {
    cwd,
    start,
    ok,
    terminal,
    run: (...args: string[]) => start(...args).ended,
    json: async (...args: string[]) => JSON.parse(await ok(...args, "--json")),
    /** A bash script that stops at its first failure. */
    script: (text: string) => launch("bash", ["--norc", "-euo", "pipefail", "-c", text]).ended,
  };
}
