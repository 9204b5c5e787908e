// Starting a program as another user, with no helper program in between.
import { ptr } from "bun:ffi";
import { check, libc } from "./libc.ts";

export interface Credentials {
  uid: number;
  gid: number;
  groups: number[];
  /** The program may pass through any file's permissions, as root does, though what it makes is the user's. */
  overridesPermissions?: boolean;
}

const SYS =
  process.arch === "arm64"
    ? { setgroups: 159, setresuid: 147, setresgid: 149, capget: 90, capset: 91 }
    : { setgroups: 116, setresuid: 117, setresgid: 119, capget: 125, capset: 126 };

const [PR_CAP_AMBIENT, AMBIENT_RAISE, CAP_DAC_OVERRIDE, CAPABILITY_VERSION_3] = [47, 2, 1, 0x20080522];

// Kept for good: the kernel is given their addresses as plain numbers, which the collector cannot see.
const capabilityHeader = new Uint32Array([CAPABILITY_VERSION_3, 0]);
const capabilities = new Uint32Array(6);
let groupList = new Uint32Array(1);

function setInheritable(mask: number): void {
  check(libc.syscall(SYS.capget, ptr(capabilityHeader), ptr(capabilities), 0), "capget");
  capabilities[2] = mask;
  check(libc.syscall(SYS.capset, ptr(capabilityHeader), ptr(capabilities), 0), "capset");
}

function setRealIds({ uid, gid, groups }: Credentials): void {
  groupList = Uint32Array.from([...groups, 0]);
  check(libc.syscall(SYS.setgroups, groups.length, ptr(groupList), 0), "setgroups");
  check(libc.syscall(SYS.setresgid, gid, 0, 0), "setresgid");
  check(libc.syscall(SYS.setresuid, uid, 0, 0), "setresuid");
}

/**
 * Runs `work` with the user's real ids and groups. The effective ids stay root's, so the agent can still place a
 * child in a cgroup; `access` answers for the user, and a child spawned with POSIX_SPAWN_RESETIDS becomes the user.
 * Raw system calls change this thread alone, where glibc's wrappers would change those that do file work too.
 */
export function withRealUser<T>(user: Credentials, work: () => T): T {
  try {
    setRealIds(user);
    if (user.overridesPermissions) {
      setInheritable(1 << CAP_DAC_OVERRIDE);
      // A kernel without ambient capabilities refuses, and the program then has the user's own permissions.
      libc.prctl(PR_CAP_AMBIENT, AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0);
    }
    return work();
  } finally {
    // What is not inheritable cannot stay ambient.
    if (user.overridesPermissions) setInheritable(0);
    setRealIds({ uid: 0, gid: 0, groups: [] });
  }
}

/** What `work` makes belongs to the user. */
export function withEffectiveUser<T>(uid: number, work: () => T): T {
  check(libc.syscall(SYS.setresuid, 0, uid, 0), "setresuid");
  try {
    return work();
  } finally {
    check(libc.syscall(SYS.setresuid, 0, 0, 0), "setresuid");
  }
}
