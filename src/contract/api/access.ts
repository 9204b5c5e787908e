import { z } from "zod";
import type { Routes } from "./route.ts";
import { Name, PageQuery, page, Reference, Time, text } from "./values.ts";

/** In rising order: `read` looks, `operate` also changes and runs things, `admin` also manages the project's keys. */
export const Scope = z.enum(["read", "operate", "admin"]);
export type Scope = z.output<typeof Scope>;

/** The operator's credentials may name the project to act in with this header. No other key may. */
export const PROJECT_HEADER = "Berth-Project";

export const Project = z.object({ id: z.string(), name: z.string(), createdAt: Time }).meta({ id: "Project" });
export type Project = z.output<typeof Project>;

export const ApiKey = z
  .object({
    id: z.string(),
    name: z.string(),
    project: z.string(),
    scope: Scope,
    operator: z.boolean().describe("It also manages projects and the host's storage."),
    prefix: z.string().describe("How the key starts, to tell keys apart."),
    createdAt: Time,
  })
  .meta({ id: "ApiKey" });
export type ApiKey = z.output<typeof ApiKey>;

export const CreateKey = z
  .strictObject({
    name: text(100)
      .regex(/^[^\p{Cc}]+$/u, "must be one line of text")
      .optional(),
    scope: Scope.default("operate"),
    project: Reference.optional().describe("Another project than the caller's. For the operator only."),
    operator: z.boolean().optional().describe("It acts in every project, within its scope. For the operator only."),
    e2b: z.boolean().optional().describe("It starts with `e2b_`, which some of E2B's clients insist on."),
  })
  .meta({ id: "CreateKey" });
export type CreateKey = z.output<typeof CreateKey>;

export const Identity = z
  .object({
    project: z.string(),
    scope: Scope,
    operator: z.boolean(),
    keyId: z.string().nullable().describe("Null on the root-only socket."),
    version: z.string().describe("The server's."),
  })
  .meta({ id: "Identity" });
export type Identity = z.output<typeof Identity>;

export const accessRoutes = {
  whoAmI: { method: "GET", path: "/v1/me", summary: "What this key is", response: Identity },
  createProject: {
    method: "POST",
    path: "/v1/projects",
    summary: "Create a project",
    body: z.strictObject({ name: Name }),
    response: Project,
    status: 201,
  },
  listProjects: {
    method: "GET",
    path: "/v1/projects",
    summary: "List the projects that this key can see",
    query: PageQuery,
    response: page(Project),
  },
  deleteProject: {
    method: "DELETE",
    path: "/v1/projects/{project}",
    summary: "Delete a project that has no machines or snapshots, with its keys",
  },
  createKey: {
    method: "POST",
    path: "/v1/keys",
    summary: "Create an API key",
    body: CreateKey,
    response: ApiKey.extend({ key: z.string().describe("Shown this once.") }),
    status: 201,
  },
  listKeys: { method: "GET", path: "/v1/keys", summary: "List API keys", query: PageQuery, response: page(ApiKey) },
  deleteKey: { method: "DELETE", path: "/v1/keys/{key}", summary: "Revoke an API key by its id or name" },
} as const satisfies Routes;
