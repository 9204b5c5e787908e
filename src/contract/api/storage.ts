import { z } from "zod";
import { ObjectReport } from "./objects.ts";
import type { Routes } from "./route.ts";
import { PageQuery, page, Time } from "./values.ts";

export const Image = z
  .object({
    name: z.string(),
    digest: z.string(),
    bytes: z.int(),
    createdAt: Time,
    source: z.string().describe("`built`, `archive`, `export`, or the reference that it was pulled by."),
  })
  .meta({ id: "Image" });
export type Image = z.output<typeof Image>;

const Garbage = z.object({
  kind: z.enum(["snapshot", "image", "repository", "logs", "leftover"]),
  name: z.string(),
  bytes: z.int().describe("An estimate: data that something else shares stays."),
});
export type Garbage = z.output<typeof Garbage>;

export const StorageReport = z
  .object({
    pool: z.object({
      size: z.int(),
      used: z.int(),
      free: z.int(),
      onHost: z.int().describe("What the pool takes of the host's disk."),
    }),
    areas: z.array(
      z.object({
        kind: z.enum(["images", "machines", "snapshots", "volumes", "caches", "overhead", "logs", "database", "tools"]),
        count: z.int(),
        bytes: z.int(),
      }),
    ),
    machines: z.array(
      z.object({ id: z.string(), name: z.string(), project: z.string(), bytes: z.int(), limit: z.int() }),
    ),
    objects: ObjectReport.nullable().describe("Null if there is no object storage."),
    freeable: z.array(Garbage).describe("What `prune` would remove, with `leftovers`."),
  })
  .meta({ id: "StorageReport", description: "All sizes are bytes." });
export type StorageReport = z.output<typeof StorageReport>;

export const PruneResult = z
  .object({
    removed: z.array(Garbage),
    kept: z.array(Garbage).describe("Leftovers, unless they were asked for."),
    freed: z.int().describe("Bytes given back to the host."),
  })
  .meta({ id: "PruneResult" });
export type PruneResult = z.output<typeof PruneResult>;

const Prune = z.strictObject({
  dryRun: z.boolean().default(false),
  leftovers: z
    .boolean()
    .default(false)
    .describe("Also the disks, snapshots and volumes that the database does not know. They may be newer than it is."),
});
export type Prune = z.output<typeof Prune>;

export const storageRoutes = {
  listImages: { method: "GET", path: "/v1/images", summary: "List images", query: PageQuery, response: page(Image) },
  getStorage: {
    method: "GET",
    path: "/v1/storage",
    summary: "Where the host's space is. For the operator",
    response: StorageReport,
  },
  pruneStorage: {
    method: "POST",
    path: "/v1/storage/prune",
    summary: "Free what has expired or is unused. For the operator",
    body: Prune,
    response: PruneResult,
  },
} as const satisfies Routes;
