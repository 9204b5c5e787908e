// The walls of an eval worker: no user, no capability, no file but its own program, no link, and few system calls.
import { existsSync } from "node:fs";
import { mkdir, realpath, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { EVAL_LIMITS } from "../../contract/eval.ts";
import { GATEWAY_ADDRESS } from "../../contract/network/addresses.ts";
import { MiB } from "../../contract/units.ts";
import { run } from "../../lib/programs.ts";

const SYSTEM_CALLS =
  `read readv pread64 write writev close close_range lseek dup dup2 dup3 pipe2 fcntl ioctl open openat access
  faccessat faccessat2 stat lstat fstat newfstatat statx statfs fstatfs readlink readlinkat getcwd getdents64 chdir
  brk mmap munmap mremap mprotect madvise membarrier pkey_alloc pkey_free pkey_mprotect
  execve exit exit_group futex rseq arch_prctl prctl set_robust_list set_tid_address capget getpid getppid gettid getuid geteuid
  getgid getegid getrandom getrusage prlimit64 sched_getaffinity sched_getparam sched_getscheduler sched_yield sysinfo uname
  rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall kill tgkill
  clock_getres clock_gettime clock_nanosleep gettimeofday nanosleep
  epoll_create1 epoll_ctl epoll_pwait epoll_wait eventfd2 poll ppoll
  bind connect getpeername getsockname getsockopt setsockopt recvfrom recvmsg sendto sendmsg sendmmsg shutdown`.split(
    /\s+/,
  );
const [CLONE_THREAD, AF_INET] = [0x10000, 2];

const SECCOMP = {
  defaultAction: "SCMP_ACT_ERRNO",
  defaultErrnoRet: 38,
  syscalls: [
    { names: SYSTEM_CALLS, action: "SCMP_ACT_ALLOW" },
    // Threads, and no processes or namespaces.
    {
      names: ["clone"],
      action: "SCMP_ACT_ALLOW",
      args: [{ index: 0, op: "SCMP_CMP_MASKED_EQ", value: CLONE_THREAD, valueTwo: CLONE_THREAD }],
    },
    { names: ["socket"], action: "SCMP_ACT_ALLOW", args: [{ index: 0, op: "SCMP_CMP_EQ", value: AF_INET }] },
  ],
};

export interface WorkerRoot {
  path: string;
  /** Where each read-only mount is, and what is mounted there. */
  binds: [destination: string, source: string][];
}

/** An empty root, and the mounts that give it Node and the worker's program. `programs` holds the built bundles. */
export async function prepareRoot(path: string, programs: string): Promise<WorkerRoot> {
  await mkdir(join(path, "etc"), { recursive: true });
  await writeFile(join(path, "etc/resolv.conf"), `nameserver ${GATEWAY_ADDRESS}\n`);
  const isolatedVm = createRequire(join(programs, "server.js")).resolve("isolated-vm");
  const loader = createRequire(isolatedVm).resolve("node-gyp-build");
  const libraries = (await run("ldd", [process.execPath])).match(/\/\S+/g) ?? [];
  return {
    path,
    binds: [
      ["/node", await realpath(process.execPath)],
      ["/program/eval", join(programs, "eval")],
      ["/program/node_modules/isolated-vm", dirname(isolatedVm)],
      ["/program/node_modules/node-gyp-build", dirname(loader)],
      ...libraries.filter(existsSync).map((library): [string, string] => [library, library]),
    ],
  };
}

export function workerSpec(plan: {
  root: WorkerRoot;
  language: string;
  memory: number;
  user: number;
  cgroupPath: string;
}): object {
  const { root, language, memory, user } = plan;
  // isolated-vm needs the first. The heap's size makes V8 collect before the kernel would kill.
  const flags = ["--no-node-snapshot", "--no-warnings", `--max-old-space-size=${Math.ceil(memory / MiB) + 32}`];
  // Should the server die, this ends a worker that is too busy to notice.
  const cpuSeconds = EVAL_LIMITS.timeout + 10;
  const readOnly = ["ro", "nosuid", "nodev"];
  return {
    ociVersion: "1.0.2",
    hostname: "eval",
    root: { path: root.path, readonly: true },
    process: {
      args: ["/node", ...flags, "/program/eval/main.mjs", language, String(memory)],
      cwd: "/",
      env: ["UV_USE_IO_URING=0"],
      user: { uid: user, gid: user },
      noNewPrivileges: true,
      capabilities: {},
      oomScoreAdj: 1000,
      rlimits: [
        { type: "RLIMIT_CPU", soft: cpuSeconds, hard: cpuSeconds },
        { type: "RLIMIT_CORE", soft: 0, hard: 0 },
      ],
    },
    mounts: [
      { type: "proc", source: "proc", destination: "/proc", options: ["nosuid", "nodev", "noexec", "subset=pid"] },
      { type: "tmpfs", source: "tmpfs", destination: "/dev", options: ["nosuid", "noexec", "mode=755", "size=64k"] },
      ...root.binds.map(([destination, source]) => ({
        type: "bind",
        source,
        destination,
        options: ["bind", ...readOnly],
      })),
    ],
    linux: {
      namespaces: ["pid", "mount", "network", "ipc", "uts", "cgroup"].map((type) => ({ type })),
      cgroupsPath: plan.cgroupPath,
      seccomp: SECCOMP,
    },
  };
}
