// From what a user asked to run, to a running program. Commands and services share it.
import { accessSync, constants, existsSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { BerthError } from "../contract/errors.ts";
import type { Invocation } from "../contract/guest/calls.ts";
import { BUSYBOX, REPORTING } from "../contract/guest/layout.ts";
import { causeOf, codeOf, unless } from "./failures.ts";
import { imageVariables } from "./image-variables.ts";
import { withRealUser } from "./linux/credentials.ts";
import { ERRNO, systemError } from "./linux/libc.ts";
import type { Child, Stdio } from "./linux/spawn.ts";
import { spawnInTree } from "./process-trees.ts";
import { findUser, type User } from "./users.ts";

export const DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const UNREACHABLE = ["ENOENT", "ENOTDIR", "EACCES", "ELOOP", "ENAMETOOLONG"];

export interface Program {
  /** A path, or a name to look for in PATH. */
  name: string;
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  user: User;
}

function isFile(path: string): boolean {
  return unless(UNREACHABLE, () => statSync(path, { throwIfNoEntry: false }))?.isFile() ?? false;
}

function mayExecute(path: string, user: User): boolean {
  const allowed = () => {
    accessSync(path, constants.X_OK);
    return true;
  };
  return unless(UNREACHABLE, () => (user.uid === 0 ? allowed() : withRealUser(user, allowed))) ?? false;
}

function workingDirectory(cwd: string | undefined, user: User): string {
  const path = resolve(user.home, cwd ?? ".");
  const stats = unless(UNREACHABLE, () => statSync(path));
  if (stats?.isDirectory() && mayExecute(path, user)) return path;
  // As at a login, a user with no home starts at the root.
  if (cwd === undefined) return "/";
  const problem = !stats ? "does not exist" : stats.isDirectory() ? `is closed to ${user.name}` : "is not a directory";
  throw new BerthError("invalid_argument", `cwd ${JSON.stringify(path)} ${problem}`, {
    hint: stats ? "Name another directory, or another user." : "Make the directory first, or name another.",
    field: "cwd",
  });
}

function firstShell(...candidates: string[]): string {
  return [...candidates, "/bin/sh"].find(isFile) ?? BUSYBOX;
}

/** Busybox acts as the program that it is called by the name of. */
function shellName(path: string): string {
  return path === BUSYBOX ? "sh" : basename(path);
}

/** Throws `invalid_argument` for a user or a directory that is not there. */
export function planProgram(invocation: Invocation, options: { terminal: boolean }): Program {
  const user = findUser(invocation.user);
  const cwd = workingDirectory(invocation.cwd, user);
  const loginShell = firstShell(user.shell, "/bin/bash");
  const runtimeDirectory = `/run/user/${user.uid}`;
  const env: Record<string, string> = {
    HOME: user.home,
    USER: user.name,
    LOGNAME: user.name,
    SHELL: loginShell === BUSYBOX ? "/bin/sh" : loginShell,
    PATH: DEFAULT_PATH,
    LANG: "C.UTF-8",
    ...(existsSync(runtimeDirectory) && { XDG_RUNTIME_DIR: runtimeDirectory }),
    ...(options.terminal && { TERM: "xterm-256color", PROMPT_COMMAND: REPORTING.prompt }),
    ...imageVariables(),
    ...invocation.env,
  };
  if (env.BASH_ENV === REPORTING.script) {
    env[REPORTING.starter] = String(process.pid);
    // A first-level bash whose input is a socket, as Node's pipes are, takes itself for sshd's and skips BASH_ENV.
    env.SHLVL ??= "1";
  }
  const { argv, shell } = invocation;
  if (argv) return { name: argv[0] ?? "", argv, env, cwd, user };
  if (shell === undefined) return { name: loginShell, argv: [`-${shellName(loginShell)}`], env, cwd, user };
  if (invocation.login) return { name: loginShell, argv: [shellName(loginShell), "-c", shell], env, cwd, user };
  const name = firstShell("/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash");
  return { name, argv: [shellName(name), "-c", "--", shell], env, cwd, user };
}

function locate({ name, env, cwd, user }: Program): string {
  if (name.includes("/")) return name;
  let denied: string | undefined;
  for (const directory of (env.PATH ?? "").split(":")) {
    const path = resolve(cwd, directory, name);
    if (!isFile(path)) continue;
    if (mayExecute(path, user)) return path;
    denied ??= path;
  }
  throw systemError(denied ? ERRNO.EACCES : ERRNO.ENOENT, "spawn");
}

export function startProgram(tree: string, program: Program, stdio: Stdio): Child {
  const path = locate(program);
  const options = { ...program, program: path, stdio };
  try {
    return spawnInTree(tree, options);
  } catch (error) {
    if (codeOf(error) !== "ENOEXEC") throw error;
    // As shells do, take a file with no #! line for a script.
    const shell = firstShell();
    return spawnInTree(tree, { ...options, program: shell, argv: ["sh", path, ...program.argv.slice(1)] });
  }
}

/** What a shell would say, and exit with, about a program that it could not start. */
export function explainFailure(program: Program, error: unknown): { code: number; message: string } {
  const code = codeOf(error);
  const causes: Record<string, string> = {
    EAGAIN: "the machine is at its limit on processes",
    ...(!program.name.includes("/") && { ENOENT: "command not found" }),
  };
  return { code: code === "ENOENT" ? 127 : 126, message: `${program.name}: ${causes[code ?? ""] ?? causeOf(error)}` };
}
