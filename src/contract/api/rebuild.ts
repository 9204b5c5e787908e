import { z } from "zod";
import { Change } from "./diff.ts";
import { Machine } from "./machines.ts";
import type { Routes } from "./route.ts";
import { GuestPath, Reference, Time, text } from "./values.ts";

export const Rebuild = z
  .strictObject({
    image: Reference.optional().describe("By default, the newest image of the name that it has."),
    keep: z.array(GuestPath).max(100).default([]).describe("Paths to keep besides /root, /home and Docker's data."),
    reinstall: z.boolean().default(true).describe("Install again the apt packages that were installed by hand."),
    skipPackages: z.array(text(256)).max(1000).default([]).describe("Those of them to do without."),
    keepKeys: z.array(text(256)).max(1000).default([]).describe("Keys of commands that should still count as done."),
    dryRun: z.boolean().default(false).describe("Only report. The machine runs on, and nothing is installed."),
  })
  .meta({ id: "Rebuild" });
export type Rebuild = z.output<typeof Rebuild>;

export const CarriedAccount = z.object({
  kind: z.enum(["user", "group"]),
  name: z.string(),
  id: z.int(),
  formerId: z.int().describe("Where it differs from `id`, the kept files were given the new one."),
});
export type CarriedAccount = z.output<typeof CarriedAccount>;

const ImageRef = z.object({ name: z.string(), digest: z.string() });

export const RebuildReport = z
  .object({
    from: ImageRef,
    to: ImageRef,
    undo: z.string().nullable().describe("The snapshot of the machine as it was. Null after a dry run."),
    kept: z.array(z.string()),
    accounts: z.array(CarriedAccount).describe("Users and groups that the new image lacked, or numbered otherwise."),
    packages: z.object({
      reinstalled: z.array(z.string()),
      skipped: z.array(z.string()),
      commandId: z.string().nullable().describe("The command that installed them."),
    }),
    leftBehind: z
      .array(Change.omit({ patch: true }))
      .describe("Changes to the old image that are gone. A directory that was added stands for all in it."),
    leftBehindCount: z.int().describe("More than are listed, if there are over 1,000."),
    forgottenKeys: z.array(z.string()).describe("Commands under these keys will run again."),
    createdAt: Time,
  })
  .meta({ id: "RebuildReport" });
export type RebuildReport = z.output<typeof RebuildReport>;

export const RebuildResult = RebuildReport.extend({ machine: Machine }).meta({ id: "RebuildResult" });
export type RebuildResult = z.output<typeof RebuildResult>;

export const rebuildRoutes = {
  rebuildMachine: {
    method: "POST",
    path: "/v1/machines/{machine}/rebuild",
    summary: "Move a machine to another image, under the same identity. If this fails, the machine is as it was",
    body: Rebuild,
    response: RebuildResult,
  },
  getLastRebuild: {
    method: "GET",
    path: "/v1/machines/{machine}/rebuild",
    summary: "The report of a machine's latest rebuild",
    response: RebuildReport,
  },
} as const satisfies Routes;
