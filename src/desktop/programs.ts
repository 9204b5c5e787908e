// Starts the desktop's programs. All but the X server run as `user`, since Chromium keeps its sandbox only without root.
import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { BerthError } from "../contract/errors.ts";
import { DESKTOP_DIRECTORY } from "../contract/guest/desktop.ts";

export const USER = { name: "user", id: 1000, home: "/home/user" };
export const DISPLAY = ":0";
export const XAUTHORITY = `${DESKTOP_DIRECTORY}/Xauthority`;
/** For what would otherwise be written to the user's home, and so show in every diff. */
export const SCRATCH = `${DESKTOP_DIRECTORY}/user`;

export function startAsUser(argv: string[], stdio: StdioOptions = ["ignore", "ignore", "inherit"]): ChildProcess {
  const { name, home } = USER;
  const env = { ...process.env, DISPLAY, XAUTHORITY, HOME: home, USER: name, LOGNAME: name, SHELL: "/bin/bash" };
  const asUser = [`--reuid=${name}`, `--regid=${name}`, "--init-groups"];
  return spawn("setpriv", [...asUser, ...argv], { stdio, cwd: home, env: { LANG: "C.UTF-8", ...env } });
}

/** Runs a tool to its end, and returns what it printed. */
export async function runTool(argv: string[], signal?: AbortSignal): Promise<Buffer> {
  signal?.throwIfAborted();
  const child = startAsUser(argv, ["ignore", "pipe", "pipe"]);
  const stop = () => child.kill();
  signal?.addEventListener("abort", stop);
  const [output, errors, [code]] = await Promise.all([
    child.stdout ? buffer(child.stdout) : Buffer.alloc(0),
    child.stderr ? text(child.stderr) : "",
    once(child, "exit"),
  ]).finally(() => signal?.removeEventListener("abort", stop));
  signal?.throwIfAborted();
  if (code === 0) return output;
  throw new BerthError("guest_error", `${argv[0]} failed: ${errors.trim() || `exit ${code}`}`, {
    hint: "see `berth service logs MACHINE berth-desktop`",
  });
}
