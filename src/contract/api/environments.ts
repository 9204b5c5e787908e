import { z } from "zod";
import { Digest, Recipe } from "./recipes.ts";
import { bytes, lines, type Routes } from "./route.ts";
import { Count, PageQuery, page, Reference, Time } from "./values.ts";

export const Environment = z
  .object({
    id: z.string(),
    name: z.string(),
    image: z.string(),
    imageDigest: z.string(),
    snapshotId: z.string().describe("What its machines start from."),
    repo: z.string().nullable(),
    commit: z.string().nullable().describe("Of `repo`. It stays until a build is told to refresh it."),
    settings: z.record(z.string(), z.unknown()).describe("What its machines are created with."),
    machines: z.int().describe("How many follow its network rules."),
    createdAt: Time,
    builtAt: Time,
  })
  .meta({ id: "Environment" });
export type Environment = z.output<typeof Environment>;

export const BuildEnvironment = z
  .strictObject({
    recipe: Recipe,
    refresh: z.boolean().optional().describe("Look up the repository's ref again. If it has not moved, no step runs."),
    noCache: z.boolean().optional().describe("Refresh, and run every step again."),
  })
  .meta({ id: "BuildEnvironment" });
export type BuildEnvironment = z.output<typeof BuildEnvironment>;

export const BuildQuery = z.strictObject({
  resume: Reference.optional().describe("The id of a build whose stream was cut off, to carry on with."),
  command: Reference.optional().describe("Of the last `output` that arrived."),
  cursor: Count.default(0).describe("Of the last `output` that arrived."),
});
export type BuildQuery = z.output<typeof BuildQuery>;

const BuiltStep = z.object({
  title: z.string(),
  cached: z.boolean().describe("It was there before this build began."),
});
export type BuiltStep = z.output<typeof BuiltStep>;

export const BuildEvent = z
  .discriminatedUnion("type", [
    z.object({ type: z.literal("started"), build: z.string() }),
    z.object({ type: z.literal("step"), number: z.int(), of: z.int(), ...BuiltStep.shape }),
    z.object({ type: z.literal("output"), text: z.string(), command: z.string(), cursor: z.int() }),
    z.object({ type: z.literal("upload"), digest: Digest }).describe("The build waits until these bytes are sent."),
    z.object({ type: z.literal("built"), environment: Environment, steps: z.array(BuiltStep) }),
  ])
  .meta({ id: "BuildEvent" });
export type BuildEvent = z.output<typeof BuildEvent>;

export const environmentRoutes = {
  buildEnvironment: {
    method: "POST",
    path: "/v1/builds",
    summary: "Build a recipe and stream the log. Once it succeeds, the environment of that name is made or replaced",
    query: BuildQuery,
    body: BuildEnvironment,
    response: lines(BuildEvent),
    rejoins: true,
  },
  uploadToBuild: {
    method: "PUT",
    path: "/v1/builds/{build}/uploads/{digest}",
    summary: "Send the bytes that a build has asked for",
    body: bytes(),
  },
  cancelBuild: {
    method: "DELETE",
    path: "/v1/builds/{build}",
    summary: "Cancel a build. Its step is stopped, unless another build shares it",
  },
  listEnvironments: {
    method: "GET",
    path: "/v1/environments",
    summary: "List environments, oldest first",
    query: PageQuery,
    response: page(Environment),
  },
  getEnvironment: {
    method: "GET",
    path: "/v1/environments/{environment}",
    summary: "Describe an environment",
    response: Environment,
  },
  deleteEnvironment: {
    method: "DELETE",
    path: "/v1/environments/{environment}",
    summary: "Delete an environment and its cache. Its machines stay, and keep its rules as their own",
  },
} as const satisfies Routes;
