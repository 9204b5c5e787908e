import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { unless } from "../../../lib/system-errors.ts";

/** Each boot has a state directory of its own, so one name does for all. */
const SANDBOX = "machine";
const TICKS_PER_SECOND = 100;
const START_DEADLINE_MS = 600_000;

const FLAGS = [
  "--platform=systrap",
  // What the guest writes goes straight to its disk, so that a snapshot of that has it all.
  "--overlay2=none",
  // Otherwise one open connection fails a checkpoint.
  "--net-disconnect-ok",
  // Raw sockets of the sandbox's own network stack, for `ping`. They reach the gateway and nothing else.
  "--net-raw",
  // It knows nothing of the cgroup2 half of a hybrid host, which is what freezes and kills a machine.
  "--ignore-cgroups",
];

// Run in a mount namespace of its own. runsc is shown the machine's memory as the host's, and no /proc/sys/net: it takes
// a file that newer kernels have there as proof of being in the host's network namespace, and refuses to start.
// The kernel lets it mount a /proc for the sandbox only while one is in full view.
const WRAPPER = `set -e
while [ "$1" != -- ]; do echo $$ >"$1"; shift; done
shift
mount -t proc proc proc
mount -t tmpfs none /proc/sys/net
mount --bind meminfo /proc/meminfo
exec "$@"`;

const runsc = (directory: string): string[] => [
  join(directory, "runsc"),
  `--root=${join(directory, "state")}`,
  ...FLAGS,
];

/** Starts or restores the sandbox of config.json, and returns. `cgroups` are directories for it to join. */
export async function startSandbox(options: {
  directory: string;
  cgroups: string[];
  line: { stdin: number; stdout: number };
  saved: string | undefined;
  signal: AbortSignal | undefined;
}): Promise<void> {
  const { directory, cgroups, line, saved, signal } = options;
  const [log, panicLog] = [join(directory, "runsc.log"), join(directory, "panic.log")];
  await Promise.all([join(directory, "proc"), ...cgroups].map((path) => mkdir(path, { recursive: true })));
  const verb = saved ? ["restore", "--direct", `--image-path=${saved}`] : ["run"];
  const command = [
    ...runsc(directory),
    `--log=${log}`,
    `--panic-log=${panicLog}`,
    ...verb,
    "--detach",
    "--pid-file=kernel.pid",
    `--bundle=${directory}`,
    SANDBOX,
  ];
  const joins = cgroups.map((cgroup) => join(cgroup, "cgroup.procs"));
  const child = spawn("unshare", ["--mount", "sh", "-c", WRAPPER, "runsc", ...joins, "--", ...command], {
    cwd: directory,
    stdio: [line.stdin, line.stdout, "ignore"],
    env: { PATH: process.env.PATH },
    detached: true,
    timeout: START_DEADLINE_MS,
    killSignal: "SIGKILL",
    signal,
  });
  const [code] = await once(child, "exit");
  if (code === 0) return;
  const [said = "", panic = ""] = await Promise.all(
    [log, panicLog].map((path) => unless("ENOENT", readFile(path, "utf8"))),
  );
  const complaint =
    /^(?:panic|fatal error): .*/m.exec(panic)?.[0] ??
    /"msg":"((?:[^"\\]|\\[^n])+)/.exec(said)?.[1]?.replaceAll('\\"', '"');
  throw new Error(complaint?.slice(0, 500) ?? `runsc ended with ${code ?? "a timeout"}`);
}

/** `under` is a program that runs it. A failure is the first line of what runsc says: a stack trace follows that. */
export function control(directory: string, verb: string[], under: string[] = []): Promise<void> {
  const [program, ...args] = [...under, ...runsc(directory), ...verb, SANDBOX];
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd: directory, env: { PATH: process.env.PATH } }, (cause, _out, said) =>
      cause ? reject(new Error(said.split("\n", 1)[0] || `runsc ${verb[0]} failed`, { cause })) : resolve(),
    );
  });
}

/** Of the sandbox's kernel, which wakes thousands of times a second even when idle. Programs run in other processes. */
export async function kernelCpuSeconds(directory: string): Promise<number> {
  const stat = await readFile(`/proc/${Number(await readFile(join(directory, "kernel.pid"), "utf8"))}/stat`, "utf8");
  const [user, system] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}
