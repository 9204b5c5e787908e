import type { NetworkSettings } from "./network.ts";
import type { Upload } from "./objects.ts";
import type { PackageReport } from "./rebuild.ts";
import type { ServiceDefinition } from "./services.ts";
import type { Duration, Labels, Size, Timestamp } from "./values.ts";
import type { Mount } from "./volumes.ts";

/** `asleep` is frozen with its memory kept; `archived` keeps only the disk. `starting` and `stopping` are brief. */
export type MachineState = "starting" | "running" | "asleep" | "stopping" | "archived" | "failed";

export type Isolation = "container" | "gvisor" | "microvm";

export interface MachineInfo {
  id: string;
  /** Also its hostname. */
  name: string;
  state: MachineState;
  /** Why it failed, or what put it in this state if no request did. */
  reason: string | null;
  image: string;
  imageDigest: string;
  isolation: Isolation;
  /** For a microVM, what ran it at its latest start. Emulation is many times slower. */
  accelerator: "kvm" | "emulation" | null;
  /** In a fleet, the host that has it. */
  host: string | null;
  /** It is archived with its memory, and carries on from there when it is resumed. */
  live: boolean;
  cpus: number;
  /** Bytes. */
  memory: number;
  /** Bytes that the machine and its snapshots may write, beyond the image. */
  disk: number;
  /** The most processes and threads. */
  pids: number;
  env: Record<string, string>;
  autoResume: boolean;
  autoRecover: boolean;
  /** Idle seconds until it sleeps; null for never. */
  sleepAfter: number | null;
  /** Idle seconds until it is archived; null for never. */
  archiveAfter: number | null;
  /** Seconds from archiving until it is deleted; null for never. */
  deleteAfter: number | null;
  /** Seconds between automatic snapshots; null for none. */
  snapshotEvery: number | null;
  /** Seconds between back-ups to object storage while it runs; null for none. */
  backupEvery: number | null;
  snapshotBeforeCommand: boolean;
  selfFork: boolean;
  selfForkLimit: number;
  labels: Labels;
  packages: PackageReport;
  /** Its disk in object storage. Null until an upload has ended or failed. */
  upload: Upload | null;
  mounts: Mount[];
  /** The snapshot that its disk was last saved as, or started from. */
  snapshotId: string | null;
  /** The id of the machine that it is a fork of. */
  forkedFrom: string | null;
  /** Its writes are held until it is kept. */
  speculative: boolean;
  /** Its current task. */
  taskId: string;
  /** The name of the environment whose network rules it follows. */
  environment: string | null;
  createdAt: Timestamp;
  /** When its `ttl` ends, and it is deleted. */
  expiresAt: Timestamp | null;
  archivedAt: Timestamp | null;
}

/** What can be set at creation and changed later. For a duration, null means never. */
export interface MachineSettings extends NetworkSettings {
  cpus?: number;
  memory?: Size;
  disk?: Size;
  pids?: number;
  /** Whether a command or a file call wakes it. On by default. */
  autoResume?: boolean;
  /** If its host is lost, bring it back from its last upload, without what it wrote since. */
  autoRecover?: boolean;
  /** Wall-clock life, counted from this call. */
  ttl?: Duration | null;
  sleepAfter?: Duration | null;
  archiveAfter?: Duration | null;
  /** Counted from archiving. */
  deleteAfter?: Duration | null;
  snapshotEvery?: Duration | null;
  backupEvery?: Duration | null;
  snapshotBeforeCommand?: boolean;
  /** From inside, it may snapshot and fork itself, and command those forks. */
  selfFork?: boolean;
  /** How many such forks it may have at a time, counting theirs. 10 by default. */
  selfForkLimit?: number;
}

export interface NewMachine extends MachineSettings {
  /** Made up if left out. */
  name?: string;
  image?: string;
  /** A snapshot's id, or `MACHINE@NAME`. Its machine's size, variables and services carry over. */
  from?: string;
  /** Start from its last build, with its settings under those given here. */
  environment?: string;
  /** `URL[#REF]` of a git repository, which is cloned into /root. */
  repo?: string;
  /** Each is `VOLUME:/PATH[:ro]`, `s3://BUCKET/PREFIX:/PATH[:ro]` or `git+URL#REF:/PATH`. */
  mounts?: string[];
  isolation?: Isolation;
  /** Continue this task. Unless a disk is named, it starts from the snapshot tied to the last checkpoint, if one is. */
  task?: string;
  /** Variables for every command. */
  env?: Record<string, string>;
  labels?: Labels;
  /** By name. They start with the machine, which does not wait for them. */
  services?: Record<string, ServiceDefinition>;
  /** Delete it when its first command ends, or after a minute if it is given none. */
  ephemeral?: boolean;
}

export interface MachineChanges extends MachineSettings {
  /** Merged in; null removes one. Commands started afterwards see it. */
  env?: Record<string, string | null>;
  /** Merged in; null removes one. */
  labels?: Record<string, string | null>;
}

export interface MachineStats {
  /** Since this boot. */
  cpuSeconds: number;
  /** Bytes, without cache that can be dropped. */
  memory: number;
  /** Bytes that count against the machine's `disk`. */
  disk: number;
  pids: number;
}
