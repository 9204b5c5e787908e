// The walls of git and rclone, which read what a server of the project's choosing sends: no root, no capability, the
// host's programs but none of its settings or data, and no network but through the gateway.
import { lstat, mkdir, readlink, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { GATEWAY_ADDRESS } from "../../contract/network/addresses.ts";
import { unless } from "../../lib/system-errors.ts";
import { SECCOMP_PROFILE } from "../runtimes/container/seccomp.ts";
import type { Bind } from "../runtimes/container/spec.ts";

const PROGRAMS = ["/usr", "/bin", "/lib", "/lib64"];
const TRUSTED = "/etc/trusted.pem";

export interface HelperJob {
  argv: string[];
  env?: Record<string, string>;
  /** By path. They are in memory, and no other user of the host can reach them. */
  files?: Record<string, string>;
  binds?: Bind[];
}

/** Returns the mounts that complete it. */
export async function prepareRoot(root: string, job: HelperJob, trusted: string[]): Promise<Bind[]> {
  const files = { "/etc/resolv.conf": `nameserver ${GATEWAY_ADDRESS}\n`, [TRUSTED]: trusted.join("\n"), ...job.files };
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content);
  }
  const binds: Bind[] = [];
  for (const path of PROGRAMS) {
    const found = await unless("ENOENT", lstat(path));
    if (found?.isSymbolicLink()) await symlink(await readlink(path), join(root, path));
    else if (found) binds.push({ source: path, destination: path, readOnly: true });
  }
  return [...binds, ...(job.binds ?? [])];
}

export function helperSpec(
  job: HelperJob,
  place: { root: string; binds: Bind[]; user: number; networkNamespace: string; cgroupPath: string },
): object {
  const env = {
    PATH: "/own:/usr/local/bin:/usr/bin:/bin",
    HOME: "/tmp",
    SSL_CERT_FILE: TRUSTED,
    GIT_SSL_CAINFO: TRUSTED,
    ...job.env,
  };
  const inMemory = (destination: string, ...options: string[]): object => ({
    type: "tmpfs",
    source: "tmpfs",
    destination,
    options: ["nosuid", "noexec", ...options],
  });
  return {
    ociVersion: "1.0.2",
    hostname: "berth",
    root: { path: place.root, readonly: true },
    process: {
      args: job.argv,
      cwd: "/",
      env: Object.entries(env).map(([name, value]) => `${name}=${value}`),
      user: { uid: place.user, gid: place.user, umask: 0o022 },
      noNewPrivileges: true,
      capabilities: {},
      rlimits: [{ type: "RLIMIT_CORE", soft: 0, hard: 0 }],
    },
    mounts: [
      { type: "proc", source: "proc", destination: "/proc", options: ["nosuid", "nodev", "noexec", "subset=pid"] },
      inMemory("/dev", "mode=755", "size=64k"),
      inMemory("/tmp", "mode=1777", "size=64m"),
      ...place.binds.map(({ source, destination, readOnly }) => ({
        type: "bind",
        source,
        destination,
        options: ["bind", "nosuid", "nodev", readOnly ? "ro" : "rw"],
      })),
    ],
    linux: {
      namespaces: [
        { type: "network", path: place.networkNamespace },
        ...["pid", "mount", "ipc", "uts", "cgroup"].map((type) => ({ type })),
      ],
      cgroupsPath: place.cgroupPath,
      seccomp: SECCOMP_PROFILE,
    },
  };
}
