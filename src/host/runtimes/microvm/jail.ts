// Where QEMU runs: as a user of its own with no capabilities, in namespaces that show it the host's /usr and no more.
import { existsSync } from "node:fs";
import { mkdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Accelerator } from "../../../contract/api/machines.ts";
import { startRunc } from "../container/runc.ts";
import { createConsole, type GuestConsole } from "./console.ts";
import { KVM } from "./installation.ts";

/** The one place that it can write. */
export const OUTBOX = "/out";

export interface Jail {
  directory: string;
  argv: string[];
  fds: number[];
  user: number;
  accelerator: Accelerator;
  cgroupPath: string;
  /** Without one, it has no network at all. */
  networkNamespace?: string;
  cpuSeconds?: number;
}

async function device(path: string): Promise<{ path: string; type: "c"; major: number; minor: number }> {
  const { rdev } = await stat(path);
  return { path, type: "c", major: rdev >> 8, minor: rdev & 0xff };
}

async function jailSpec(jail: Jail): Promise<object> {
  const paths = [...(jail.networkNamespace ? ["/dev/net/tun"] : []), ...(jail.accelerator === "kvm" ? [KVM] : [])];
  const devices = await Promise.all(paths.map(device));
  const mount = (type: string, source: string, destination: string, ...options: string[]): object => ({
    type,
    source,
    destination,
    options: ["nosuid", ...options],
  });
  const limit = jail.cpuSeconds;
  return {
    ociVersion: "1.0.2",
    root: { path: "root", readonly: true },
    process: {
      args: jail.argv,
      cwd: "/",
      user: { uid: jail.user, gid: jail.user },
      capabilities: {},
      noNewPrivileges: true,
      oomScoreAdj: 0,
      rlimits: [
        { type: "RLIMIT_CORE", soft: 0, hard: 0 },
        ...(limit ? [{ type: "RLIMIT_CPU", soft: limit, hard: limit }] : []),
      ],
    },
    mounts: [
      mount("proc", "proc", "/proc", "nodev", "noexec", "ro"),
      mount("tmpfs", "tmpfs", "/dev", "noexec", "mode=755", "size=64k"),
      mount("tmpfs", "tmpfs", OUTBOX, "nodev", "noexec", "mode=700", `uid=${jail.user}`, "size=16m"),
      ...["/usr", "/lib", "/lib64"].filter(existsSync).map((path) => mount("bind", path, path, "bind", "ro", "nodev")),
    ],
    linux: {
      namespaces: [
        { type: "network", path: jail.networkNamespace },
        ...["pid", "mount", "ipc", "uts", "cgroup"].map((type) => ({ type })),
      ],
      devices: devices.map((node) => ({ ...node, fileMode: 0o600, uid: jail.user, gid: jail.user })),
      resources: { devices: devices.map(({ path: _, ...node }) => ({ ...node, allow: true, access: "rw" })) },
      cgroupsPath: jail.cgroupPath,
    },
  };
}

export interface Started {
  printed: GuestConsole;
  /** Resolves when QEMU has gone. */
  ended: Promise<void>;
}

export async function startQemu(jail: Jail): Promise<Started> {
  await mkdir(join(jail.directory, "root"), { recursive: true, mode: 0o755 });
  const printed = createConsole();
  const { ended } = await startRunc({
    directory: jail.directory,
    spec: await jailSpec(jail),
    fds: jail.fds,
    onOutput: (text) => printed.hear(text),
  });
  return { ended, printed };
}

export async function qemuPid(directory: string): Promise<number> {
  return Number(await readFile(join(directory, "pid"), "utf8"));
}
