import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { MountList } from "../mounts.ts";
import { RepositoryText } from "../repository.ts";
import { NetworkSettings } from "./network.ts";
import { Upload } from "./objects.ts";
import { PackageReport } from "./packages.ts";
import type { Routes } from "./route.ts";
import { ServiceDefinitions } from "./services.ts";
import {
  duration,
  LabelChanges,
  LabelFilter,
  Labels,
  Name,
  PageQuery,
  page,
  Reference,
  size,
  Time,
  VariableChanges,
  Variables,
} from "./values.ts";
import { Mount } from "./volumes.ts";

export const MachineState = z.enum(["starting", "running", "asleep", "stopping", "archived", "failed"]);
export type MachineState = z.output<typeof MachineState>;

export const Accelerator = z.enum(["kvm", "emulation"]);
export type Accelerator = z.output<typeof Accelerator>;

export const Isolation = z.enum(["container", "gvisor", "microvm"]);
export type Isolation = z.output<typeof Isolation>;

const seconds = (meaning: string) => z.number().nullable().describe(`Seconds ${meaning}; null for never.`);

export const MachineSettings = z.object({
  cpus: z.number(),
  memory: z.int().describe("Bytes."),
  disk: z.int().describe("Bytes that the machine and its snapshots may write, beyond the image."),
  pids: z.int().describe("Processes and threads."),
  env: z.record(z.string(), z.string()),
  autoResume: z.boolean(),
  autoRecover: z
    .boolean()
    .describe("If its host is lost, it comes back from its last upload, without what it wrote since."),
  sleepAfter: seconds("idle until it sleeps"),
  archiveAfter: seconds("idle until it is archived"),
  deleteAfter: seconds("from archiving until it is deleted"),
  snapshotEvery: seconds("between automatic snapshots while it runs"),
  backupEvery: seconds("between back-ups to object storage while it runs"),
  snapshotBeforeCommand: z.boolean(),
  selfFork: z.boolean().describe("From inside, it may snapshot and fork itself, and command those forks."),
  selfForkLimit: z.int().describe("How many such forks it may have at a time, counting theirs."),
});
export type MachineSettings = z.output<typeof MachineSettings>;

export const Machine = z
  .object({
    id: z.string(),
    name: z.string(),
    state: MachineState,
    reason: z.string().nullable().describe("Why it failed, or what put it in this state if no request did."),
    image: z.string(),
    imageDigest: z.string(),
    isolation: Isolation,
    accelerator: Accelerator.nullable().describe("For a microVM, what ran it at its latest start."),
    host: z.string().nullable().describe("In a fleet, the host that has it."),
    ...MachineSettings.shape,
    labels: z.record(z.string(), z.string()),
    packages: PackageReport,
    upload: Upload.nullable().describe("Its disk in object storage. Null until an upload has ended or failed."),
    mounts: z.array(Mount),
    live: z.boolean().describe("It is archived with its memory, and carries on from there when it is resumed."),
    snapshotId: z.string().nullable().describe("The snapshot that its disk was last saved as, or started from."),
    forkedFrom: z.string().nullable().describe("The id of the machine that it is a fork of."),
    speculative: z.boolean().describe("Its writes are held until it is kept."),
    taskId: z.string().describe("Its current task."),
    environment: z.string().nullable().describe("The name of the environment whose network rules it follows."),
    createdAt: Time,
    expiresAt: Time.nullable().describe("When its `ttl` ends, and it is deleted."),
    archivedAt: Time.nullable(),
  })
  .meta({ id: "Machine" });
export type Machine = z.output<typeof Machine>;

const SettingsInput = z
  .strictObject({
    cpus: z.number().min(0.1).max(4096),
    memory: size(LIMITS.minMemory),
    disk: size(LIMITS.minDisk, LIMITS.maxDisk),
    pids: z.int().min(128).max(4_000_000),
    autoResume: z.boolean(),
    autoRecover: z.boolean(),
    ttl: duration(1).nullable().describe("Wall-clock life, counted from this request. Null lifts it."),
    sleepAfter: duration(1).nullable(),
    archiveAfter: duration(1).nullable(),
    deleteAfter: duration(1).nullable(),
    snapshotEvery: duration(1).nullable(),
    backupEvery: duration(1).nullable(),
    snapshotBeforeCommand: z.boolean(),
    selfFork: z.boolean(),
    selfForkLimit: z.int().min(1).max(LIMITS.forkCount),
    ...NetworkSettings.shape,
  })
  .partial();

export const CreateMachine = SettingsInput.extend({
  name: Name.optional().describe("Also its hostname. Made up if left out."),
  image: Reference.optional(),
  from: Reference.optional().describe(
    "A snapshot's id, or MACHINE@NAME. Its machine's size, variables and services carry over.",
  ),
  environment: Reference.optional().describe("Start from its last build, with its settings under those given here."),
  repo: RepositoryText.optional(),
  mounts: MountList.optional(),
  isolation: Isolation.optional(),
  task: Reference.optional().describe(
    "Continue this task. Unless a disk is named, it starts from the snapshot tied to the last checkpoint, if one is.",
  ),
  env: Variables.optional(),
  labels: Labels.optional(),
  services: ServiceDefinitions.optional(),
  ifMissing: z.boolean().optional().describe("Return the machine of this name, unchanged, if there is one."),
  ephemeral: z
    .boolean()
    .optional()
    .describe("Delete it when its first command ends, or after a minute if it is given none."),
}).meta({ id: "CreateMachine" });
export type CreateMachine = z.output<typeof CreateMachine>;

export const UpdateMachine = SettingsInput.extend({
  env: VariableChanges.optional().describe("Merged in; null removes one. Commands started afterwards see it."),
  labels: LabelChanges.optional().describe("Merged in; null removes one."),
}).meta({ id: "UpdateMachine" });
export type UpdateMachine = z.output<typeof UpdateMachine>;

export const MachineQuery = PageQuery.extend({ label: LabelFilter.optional(), state: MachineState.optional() });
export type MachineQuery = z.output<typeof MachineQuery>;

export const MachineUsage = z
  .object({
    cpuSeconds: z.number().describe("Since this boot."),
    memory: z.int().describe("Bytes, without cache that can be dropped."),
    disk: z.int().describe("Bytes that count against `disk`."),
    pids: z.int(),
  })
  .meta({ id: "MachineUsage" });
export type MachineUsage = z.output<typeof MachineUsage>;

const transition = <Verb extends string>(verb: Verb, summary: string) =>
  ({ method: "POST", path: `/v1/machines/{machine}/${verb}`, summary, response: Machine }) as const;

export const machineRoutes = {
  createMachine: {
    method: "POST",
    path: "/v1/machines",
    summary: "Create a machine and start it",
    body: CreateMachine,
    response: Machine.extend({ created: z.boolean().describe("False if `ifMissing` found one.") }),
    status: 201,
  },
  listMachines: {
    method: "GET",
    path: "/v1/machines",
    summary: "List machines, oldest first",
    query: MachineQuery,
    response: page(Machine),
  },
  getMachine: { method: "GET", path: "/v1/machines/{machine}", summary: "Describe a machine", response: Machine },
  getMachineUsage: {
    method: "GET",
    path: "/v1/machines/{machine}/stats",
    summary: "What a machine is using now. This does not wake it",
    response: MachineUsage,
  },
  updateMachine: {
    method: "PATCH",
    path: "/v1/machines/{machine}",
    summary: "Change a machine's settings in place",
    body: UpdateMachine,
    response: Machine,
  },
  deleteMachine: {
    method: "DELETE",
    path: "/v1/machines/{machine}",
    summary: "Delete a machine with its disk and its unnamed snapshots",
  },
  sleepMachine: transition("sleep", "Freeze a machine, keeping its memory"),
  archiveMachine: {
    ...transition("archive", "Shut a machine down, keeping its disk"),
    body: z.strictObject({ live: z.boolean().optional().describe("Keep memory and running processes too.") }),
  },
  resumeMachine: transition("resume", "Wake or start a machine"),
  restartMachine: transition("restart", "Shut a machine down and start it again"),
} as const satisfies Routes;
