import { z } from "zod";
import { LIMITS } from "../limits.ts";
import { Effect } from "./effects.ts";
import { Machine, MachineState } from "./machines.ts";
import { Upload } from "./objects.ts";
import type { Routes } from "./route.ts";
import {
  duration,
  ID_PATTERN,
  LabelFilter,
  Labels,
  Name,
  PageQuery,
  Problem,
  page,
  Reference,
  Time,
} from "./values.ts";

export const SnapshotName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,62}$/, "must be 1 to 63 letters, digits and . _ -, starting with a letter or digit")
  .refine((name) => !ID_PATTERN.test(name), "must not have the form of an id");

export const SnapshotCause = z.enum([
  "build",
  "request",
  "fork",
  "rollback",
  "rebuild",
  "schedule",
  "command",
  "checkpoint",
  "backup",
]);
export type SnapshotCause = z.output<typeof SnapshotCause>;

export const Snapshot = z
  .object({
    id: z.string(),
    name: z.string().nullable(),
    machineId: z.string(),
    machineName: z.string(),
    parentId: z.string().nullable().describe("Its nearest ancestor that still exists."),
    cause: SnapshotCause,
    live: z.boolean().describe("It holds memory and running processes too."),
    labels: z.record(z.string(), z.string()),
    image: z.string(),
    bytes: z.int().nullable().describe("Written since its parent. Null only in the answer that creates it."),
    upload: Upload.nullable().describe("Null if there is no object storage."),
    createdAt: Time,
    lastUsedAt: Time,
    expiresAt: Time.nullable().describe("Null if it is named, a checkpoint keeps it, or a machine stands on it."),
  })
  .meta({ id: "Snapshot" });
export type Snapshot = z.output<typeof Snapshot>;

const live = z.boolean().optional().describe("With memory and running processes.");

export const CreateSnapshot = z
  .strictObject({ name: SnapshotName.optional(), labels: Labels.optional(), live })
  .meta({ id: "CreateSnapshot" });
export type CreateSnapshot = z.output<typeof CreateSnapshot>;

export const Fork = z
  .strictObject({
    name: Name.optional().describe("With a `count` above 1, the forks are NAME-1, NAME-2 and so on."),
    count: z.int().min(1).max(LIMITS.forkCount).default(1),
    labels: Labels.optional().describe("Added to the parent's."),
    ttl: duration(1).nullable().optional().describe("By default a fork expires when its parent does."),
    speculative: z.boolean().optional().describe("Hold their writes until one of them is kept."),
    newTask: z.boolean().optional().describe("Each fork starts a task of its own, and does not share its parent's."),
    live,
  })
  .meta({ id: "Fork" });
export type Fork = z.output<typeof Fork>;

export const ForkResult = z
  .object({
    snapshot: Snapshot,
    forks: z.array(z.object({ name: z.string(), machine: Machine.nullable(), error: Problem.nullable() })),
  })
  .meta({ id: "ForkResult", description: "If no fork could be made, the answer is the first one's error instead." });
export type ForkResult = z.output<typeof ForkResult>;

export const Rollback = z
  .strictObject({
    snapshot: Reference.describe("An id, a name among this machine's snapshots, or MACHINE@NAME."),
    snapshotFirst: z.boolean().default(true),
  })
  .meta({ id: "Rollback" });
export type Rollback = z.output<typeof Rollback>;

export const RollbackResult = z
  .object({
    machine: Machine,
    undo: Snapshot.nullable().describe("The disk as it was just before."),
    effects: z.array(Effect).describe("Writes since the snapshot, which a rollback cannot undo: the newest 100."),
    effectCount: z.int().describe("How many there are in all."),
  })
  .meta({ id: "RollbackResult" });
export type RollbackResult = z.output<typeof RollbackResult>;

export const Lineage = z
  .object({
    snapshots: z.array(Snapshot),
    machines: z.array(
      z.object({
        id: z.string(),
        name: z.string(),
        state: MachineState,
        snapshotId: z.string().nullable(),
        forkedFrom: z.string().nullable(),
      }),
    ),
  })
  .meta({ id: "Lineage", description: "A forest: a snapshot hangs from `parentId`, a machine from `snapshotId`." });
export type Lineage = z.output<typeof Lineage>;

export const SnapshotQuery = PageQuery.extend({ machine: Reference.optional(), label: LabelFilter.optional() });
export type SnapshotQuery = z.output<typeof SnapshotQuery>;

export const snapshotRoutes = {
  createSnapshot: {
    method: "POST",
    path: "/v1/machines/{machine}/snapshots",
    summary: "Snapshot a machine's disk",
    body: CreateSnapshot,
    response: Snapshot,
    status: 201,
  },
  listSnapshots: {
    method: "GET",
    path: "/v1/snapshots",
    summary: "List snapshots, oldest first",
    query: SnapshotQuery,
    response: page(Snapshot),
  },
  getSnapshot: {
    method: "GET",
    path: "/v1/snapshots/{snapshot}",
    summary: "Describe a snapshot, given its id or MACHINE@NAME",
    response: Snapshot,
  },
  deleteSnapshot: {
    method: "DELETE",
    path: "/v1/snapshots/{snapshot}",
    summary: "Delete a snapshot. Whatever was made from it is unharmed",
  },
  forkMachine: {
    method: "POST",
    path: "/v1/machines/{machine}/fork",
    summary: "Make independent copies of a machine",
    body: Fork,
    response: ForkResult,
    status: 201,
  },
  rollbackMachine: {
    method: "POST",
    path: "/v1/machines/{machine}/rollback",
    summary: "Put a machine's disk back to a snapshot",
    body: Rollback,
    response: RollbackResult,
  },
  getLineage: {
    method: "GET",
    path: "/v1/lineage",
    summary: "The family tree of one machine, or of all",
    query: z.strictObject({ machine: Reference.optional() }),
    response: Lineage,
  },
} as const satisfies Routes;
