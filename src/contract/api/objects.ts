import { z } from "zod";
import type { Routes } from "./route.ts";
import { Reference, Time } from "./values.ts";

export const Upload = z
  .object({
    state: z
      .enum(["waiting", "uploaded", "dropped"])
      .describe("`dropped`: only object storage has it, and it is fetched when it is needed."),
    asOf: Time.nullable().describe("The moment that its verified upload holds. Null until there is one."),
    error: z.string().nullable().describe("Why the last try failed. It is tried again."),
  })
  .meta({ id: "Upload" });
export type Upload = z.output<typeof Upload>;

export const ObjectReport = z
  .object({
    url: z.string().nullable().describe("Where new uploads go."),
    uploaded: z.int().describe("Snapshots, counting machines' back-ups."),
    waiting: z.int(),
    failing: z.int().describe("Of those that are waiting."),
    dropped: z.int().describe("Snapshots and disks that no host has."),
    bytes: z.int().describe("At most this much is in the store."),
    waitingSince: Time.nullable(),
    error: z.string().nullable().describe("The oldest failure."),
  })
  .meta({ id: "ObjectReport" });
export type ObjectReport = z.output<typeof ObjectReport>;

export const Offload = z
  .strictObject({
    machine: Reference.optional().describe("An archived machine: its disk, and its own snapshots."),
    snapshot: Reference.optional().describe("Or one snapshot, by its id or as MACHINE@NAME."),
  })
  .meta({ id: "Offload" });
export type Offload = z.output<typeof Offload>;

export const OffloadResult = z
  .object({ disks: z.int(), snapshots: z.int() })
  .meta({ id: "OffloadResult", description: "How many local copies were dropped." });
export type OffloadResult = z.output<typeof OffloadResult>;

export const objectRoutes = {
  offload: {
    method: "POST",
    path: "/v1/storage/offload",
    summary: "Upload to object storage, read the upload back, and drop the local copy",
    body: Offload,
    response: OffloadResult,
  },
} as const satisfies Routes;
