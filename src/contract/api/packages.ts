import { z } from "zod";
import type { Routes } from "./route.ts";
import { duration } from "./values.ts";

export const MANIFEST_PATH = "/root/berth.packages";

export const PackageReport = z
  .object({
    state: z
      .enum(["checking", "none", "installing", "satisfied", "failed"])
      .describe(
        `\`none\`: there is no ${MANIFEST_PATH}. \`failed\`: the lines that are not in \`problems\` are satisfied.`,
      ),
    commandId: z.string().nullable().describe("The command that installs what was missing."),
    problems: z.array(
      z.object({
        line: z.int().nullable().describe("Null if it is about the whole file."),
        message: z.string(),
        hint: z.string(),
      }),
    ),
  })
  .meta({ id: "PackageReport" });
export type PackageReport = z.output<typeof PackageReport>;

export const packageRoutes = {
  getPackages: {
    method: "GET",
    path: "/v1/machines/{machine}/packages",
    summary: `How ${MANIFEST_PATH} was last applied. This does not wake the machine`,
    query: z.strictObject({ wait: duration(0).optional().describe("First wait up to this long for the outcome.") }),
    response: PackageReport,
  },
  applyPackages: {
    method: "POST",
    path: "/v1/machines/{machine}/packages/apply",
    summary: `Begin to apply ${MANIFEST_PATH} now, as a boot does`,
    response: PackageReport,
  },
} as const satisfies Routes;
