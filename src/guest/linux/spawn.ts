import { dlopen, ptr } from "bun:ffi";
import { constants, openSync, writeSync } from "node:fs";
import { attempt } from "../failures.ts";
import { type Credentials, withRealUser } from "./credentials.ts";
import { cString, libc, O_CLOEXEC, systemError } from "./libc.ts";

/** Above the agent's 0, so that the out-of-memory killer takes any of the machine's programs before it. */
export const OOM_SCORE_OF_PROGRAMS = 1000;

const [RESETIDS, SETSIGDEF, SETSIGMASK, SETSID, SETCGROUP] = [0x01, 0x04, 0x08, 0x80, 0x100];
const WNOHANG = 1;
const ALL_SIGNALS = new Uint8Array(128).fill(0xff);
/** More than glibc's `posix_spawnattr_t` or `posix_spawn_file_actions_t` needs. */
const OPAQUE_BYTES = 512;

export interface ExitStatus {
  code: number | null;
  signal: number | null;
}

export interface Child {
  pid: number;
  exited: Promise<ExitStatus>;
}

/** Descriptors, with undefined for /dev/null; or the path of a terminal, which becomes the controlling one. */
export type Stdio = [stdin: number | undefined, stdout: number | undefined, stderr: number | undefined] | string;

export interface SpawnOptions {
  program: string;
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  user: Credentials;
  stdio: Stdio;
  /** A cgroup's directory, in which it is born. Moving it there afterwards would wait for an RCU grace period. */
  cgroup?: number;
}

const children = new Map<number, (status: ExitStatus) => void>();

process.on("SIGCHLD", () => {
  const word = new Int32Array(1);
  for (let pid = libc.waitpid(-1, word, WNOHANG); pid > 0; pid = libc.waitpid(-1, word, WNOHANG)) {
    const [status = 0] = word;
    const signal = status & 0x7f;
    children.get(pid)?.(signal ? { code: null, signal } : { code: (status >> 8) & 0xff, signal: null });
    children.delete(pid);
  }
});

/** In glibc since 2.39. */
const cgroupSupport = attempt(
  "programs cannot be started in cgroups",
  () => dlopen("libc.so.6", { posix_spawnattr_setcgroup_np: { args: ["ptr", "i32"], returns: "i32" } }).symbols,
);
export const canSpawnIntoCgroups = cgroupSupport !== undefined;

const oomScore = attempt("the out-of-memory score cannot be set", () =>
  openSync("/proc/self/oom_score_adj", constants.O_WRONLY | O_CLOEXEC),
);

/** The child inherits the score, so there is no moment at which it, or a child of its own, runs without it. */
function withRaisedOomScore<T>(work: () => T): T {
  if (oomScore === undefined) return work();
  attempt("raising the out-of-memory score", () => writeSync(oomScore, String(OOM_SCORE_OF_PROGRAMS)));
  try {
    return work();
  } finally {
    attempt("lowering the out-of-memory score", () => writeSync(oomScore, "0"));
  }
}

/** A `char *[]` and its strings in one buffer, which stays alive as long as the call that it is passed to. */
function cStrings(strings: string[]): Buffer {
  let at = (strings.length + 1) * 8;
  const block = Buffer.from(new ArrayBuffer(strings.reduce((sum, text) => sum + Buffer.byteLength(text) + 1, at)));
  const base = Number(ptr(block));
  for (const [index, text] of strings.entries()) {
    block.writeBigUInt64LE(BigInt(base + at), index * 8);
    at += block.write(text, at) + 1;
  }
  return block;
}

function connectStdio(actions: Uint8Array, stdio: Stdio): void {
  const open = (fd: number, path: string) =>
    libc.posix_spawn_file_actions_addopen(actions, fd, cString(path), constants.O_RDWR, 0);
  // A session's leader acquires the first terminal that it opens.
  if (typeof stdio === "string") open(0, stdio);
  for (const [target, source] of (typeof stdio === "string" ? [0, 0, 0] : stdio).entries()) {
    if (source === undefined) open(target, "/dev/null");
    else libc.posix_spawn_file_actions_adddup2(actions, source, target);
  }
  libc.posix_spawn_file_actions_addclosefrom_np(actions, 3);
}

/** Starts a program in a session of its own, with no signal blocked or ignored. */
export function spawn(options: SpawnOptions): Child {
  const attributes = new Uint8Array(OPAQUE_BYTES);
  libc.posix_spawnattr_init(attributes);
  libc.posix_spawnattr_setsigdefault(attributes, ALL_SIGNALS);
  let flags = RESETIDS | SETSIGDEF | SETSIGMASK | SETSID;
  if (options.cgroup !== undefined) {
    cgroupSupport?.posix_spawnattr_setcgroup_np(attributes, options.cgroup);
    flags |= SETCGROUP;
  }
  libc.posix_spawnattr_setflags(attributes, flags);

  const actions = new Uint8Array(OPAQUE_BYTES);
  libc.posix_spawn_file_actions_init(actions);
  const born = new Int32Array(1);
  try {
    connectStdio(actions, options.stdio);
    libc.posix_spawn_file_actions_addchdir_np(actions, cString(options.cwd));
    const program = cString(options.program);
    const argv = cStrings(options.argv);
    const env = cStrings(Object.entries(options.env).map(([name, value]) => `${name}=${value}`));
    const failure = withRaisedOomScore(() =>
      withRealUser(options.user, () => libc.posix_spawn(born, program, actions, attributes, argv, env)),
    );
    if (failure) throw systemError(failure, "spawn");
  } finally {
    libc.posix_spawn_file_actions_destroy(actions);
  }
  const [pid = 0] = born;
  return { pid, exited: new Promise((resolve) => children.set(pid, resolve)) };
}
