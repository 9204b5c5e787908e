import { z } from "zod";
import { FileType } from "./files.ts";
import { bytes, lines, type Routes } from "./route.ts";
import { Flag, GuestPath, Reference } from "./values.ts";

export const Change = z
  .object({
    path: z.string(),
    pathBase64: z.string().optional().describe("The path's exact bytes, if they are not UTF-8."),
    change: z.enum(["added", "changed", "deleted"]),
    type: FileType,
    patch: z.string().optional().describe("A unified diff, or a line that says why there is none."),
  })
  .meta({ id: "Change" });
export type Change = z.output<typeof Change>;

export const DiffQuery = z.strictObject({
  from: Reference.optional().describe(
    "By default the machine's latest snapshot, or its image if it has none. `:image` names the image.",
  ),
  to: Reference.optional().describe("By default the machine as it is now."),
  path: GuestPath.optional().describe("Only this path and what is under it."),
  patch: Flag.default(false),
  all: Flag.default(false).describe("Also what every boot writes, and each file of Docker's."),
});
export type DiffQuery = z.output<typeof DiffQuery>;

export const diffRoutes = {
  diffMachine: {
    method: "GET",
    path: "/v1/machines/{machine}/diff",
    summary: "What differs between two snapshots, or a snapshot and now",
    query: DiffQuery,
    response: lines(Change),
  },
  readSnapshotFile: {
    method: "GET",
    path: "/v1/snapshots/{snapshot}/files",
    summary: "Read a file out of a snapshot without starting it",
    query: z.strictObject({ path: GuestPath }),
    response: bytes(),
  },
} as const satisfies Routes;
