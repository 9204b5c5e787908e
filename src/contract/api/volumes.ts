import { z } from "zod";
import { LIMITS } from "../limits.ts";
import type { Routes } from "./route.ts";
import { Name, PageQuery, page, size, Time } from "./values.ts";

export const Mount = z
  .object({
    kind: z.enum(["volume", "bucket", "repository"]),
    source: z.string(),
    path: z.string(),
    readOnly: z.boolean().describe("It was asked for, or the machine is speculative."),
    commit: z.string().nullable().describe("What a repository is pinned to."),
    secret: z.string().nullable().describe("The name of the secret that holds a bucket's key."),
  })
  .meta({ id: "Mount" });
export type Mount = z.output<typeof Mount>;

export const Volume = z
  .object({
    id: z.string(),
    name: z.string(),
    size: z.int().describe("Bytes that it may hold."),
    used: z.int().nullable().describe("Bytes. Null if its host does not have it, or does not answer."),
    machines: z.array(z.string()).describe("The names of the machines that mount it, archived ones too."),
    createdAt: Time,
  })
  .meta({ id: "Volume" });
export type Volume = z.output<typeof Volume>;

export const CreateVolume = z
  .strictObject({ name: Name, size: size(LIMITS.minDisk, LIMITS.maxDisk).optional() })
  .meta({ id: "CreateVolume" });
export type CreateVolume = z.output<typeof CreateVolume>;

export const volumeRoutes = {
  createVolume: {
    method: "POST",
    path: "/v1/volumes",
    summary: "Create a volume, which outlives the machines that mount it",
    body: CreateVolume,
    response: Volume,
    status: 201,
  },
  listVolumes: {
    method: "GET",
    path: "/v1/volumes",
    summary: "List volumes",
    query: PageQuery,
    response: page(Volume),
  },
  deleteVolume: {
    method: "DELETE",
    path: "/v1/volumes/{volume}",
    summary: "Delete a volume that no machine mounts, or the cache of a bucket's unsent writes",
  },
} as const satisfies Routes;
