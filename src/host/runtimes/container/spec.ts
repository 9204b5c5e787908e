import { RANGE_SIZE } from "../../linux/id-ranges.ts";
import { SECCOMP_PROFILE } from "./seccomp.ts";

/** All of them, as they hold only inside the machine's user namespace. */
const CAPABILITIES = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
  NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT
  SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP
  MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`
  .split(/\s+/)
  .map((name) => `CAP_${name}`);

export interface Bind {
  source: string;
  destination: string;
  readOnly: boolean;
  /** Nothing in it is run. */
  dataOnly?: boolean;
}

export interface ContainerPlan {
  hostname: string;
  init: readonly string[];
  root: string;
  binds: readonly Bind[];
  idBase: number;
  userNamespace: string;
  networkNamespace: string;
  cgroupPath: string;
  /** Bytes. It sizes the file systems that live in memory, which no killer of processes can empty. */
  memory: number;
}

export function firstProcess(args: readonly string[]): object {
  return {
    args,
    cwd: "/",
    env: ["container=berth", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
    user: { uid: 0, gid: 0, umask: 0o022 },
    capabilities: { bounding: CAPABILITIES, effective: CAPABILITIES, permitted: CAPABILITIES },
    oomScoreAdj: 0,
  };
}

/** The OCI runtime specification of a machine. Its limits are not here: they are on a cgroup above runc's. */
export function containerSpec(plan: ContainerPlan): object {
  const ids = [{ containerID: 0, hostID: plan.idBase, size: RANGE_SIZE }];
  const special = (type: string, destination: string, ...options: string[]): object => ({
    type,
    source: type,
    destination,
    options: ["nosuid", ...options],
  });
  const share = (fraction: number): string => `size=${Math.floor(plan.memory * fraction)}`;
  return {
    ociVersion: "1.0.2",
    hostname: plan.hostname,
    root: { path: plan.root },
    process: firstProcess(plan.init),
    mounts: [
      special("proc", "/proc", "nodev", "noexec"),
      // Writable, because Docker sets up its bridge there. The kernel lets the guest write only its own devices.
      special("sysfs", "/sys", "nodev", "noexec"),
      special("cgroup2", "/sys/fs/cgroup", "nodev", "noexec"),
      special("tmpfs", "/dev", "mode=755", "size=4m"),
      special("devpts", "/dev/pts", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5", "max=256"),
      special("tmpfs", "/dev/shm", "nodev", "mode=1777", share(0.5)),
      special("mqueue", "/dev/mqueue", "nodev", "noexec"),
      special("tmpfs", "/run", "nodev", "mode=755", share(0.25)),
      ...plan.binds.map(({ source, destination, readOnly, dataOnly }) => ({
        type: "bind",
        source,
        destination,
        // A user namespace cannot drop the flags of a bind's source, and systemd mounts /run nosuid and noexec.
        options: ["bind", "nodev", readOnly ? "ro" : "rw", ...(dataOnly ? ["nosuid", "noexec"] : [])],
      })),
    ],
    linux: {
      uidMappings: ids,
      gidMappings: ids,
      namespaces: [
        { type: "user", path: plan.userNamespace },
        { type: "network", path: plan.networkNamespace },
        ...["pid", "mount", "ipc", "uts", "cgroup"].map((type) => ({ type })),
      ],
      cgroupsPath: plan.cgroupPath,
      seccomp: SECCOMP_PROFILE,
    },
  };
}
