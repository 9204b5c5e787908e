import { z } from "zod";
import { Isolation, Machine } from "./machines.ts";
import type { Routes } from "./route.ts";
import { PageQuery, page, Time } from "./values.ts";

export const HostName = z
  .string()
  .regex(/^[a-z0-9][\w.-]{0,99}$/i, "must be a host's name, of letters, digits, dots, hyphens and underscores");

export const HostState = z.enum(["ready", "unhealthy", "unreachable", "lost"]);
export type HostState = z.output<typeof HostState>;

export const FleetHost = z
  .object({
    name: z.string(),
    address: z.string().nullable().describe("Null for a server's own host."),
    state: HostState.describe("Only a ready host takes new machines. A lost one's may be brought back elsewhere."),
    draining: z.boolean().describe("It takes no new machines, and those that it has are being moved off."),
    drainProblem: z.string().nullable().describe("What holds its drain up."),
    machines: z.int().describe("Those whose disk it has, in every project."),
    running: z.int().describe("Those of them that are started."),
    soleSnapshots: z.int().describe("Snapshots that exist nowhere else."),
    soleImages: z.int().describe("Images that a name means, and that exist nowhere else."),
    cpus: z.number(),
    memory: z.int().describe("Bytes, as are the next two."),
    memoryPromised: z.int(),
    diskRoom: z.int(),
    tiers: z.array(Isolation),
    lostAt: Time.nullable(),
  })
  .meta({ id: "FleetHost" });
export type FleetHost = z.output<typeof FleetHost>;

export const RecoveryResult = z
  .object({
    machine: Machine,
    uploadedAt: Time.describe("Its disk is as it was then. What it wrote later is not in it."),
  })
  .meta({ id: "RecoveryResult" });
export type RecoveryResult = z.output<typeof RecoveryResult>;

export const hostRoutes = {
  listHosts: {
    method: "GET",
    path: "/v1/hosts",
    summary: "List the hosts, by name. For the operator",
    query: PageQuery,
    response: page(FleetHost),
  },
  getHost: {
    method: "GET",
    path: "/v1/hosts/{host}",
    summary: "Describe a host. For the operator",
    response: FleetHost,
  },
  drainHost: {
    method: "POST",
    path: "/v1/hosts/{host}/drain",
    summary: "Start moving machines and sole copies of snapshots off a host. For the operator",
    response: FleetHost,
  },
  undrainHost: {
    method: "POST",
    path: "/v1/hosts/{host}/undrain",
    summary: "End a drain, and let the host take machines again. For the operator",
    response: FleetHost,
  },
  forgetHost: {
    method: "DELETE",
    path: "/v1/hosts/{host}",
    summary: "Forget a host that is empty or lost. For the operator",
  },
  moveMachine: {
    method: "POST",
    path: "/v1/machines/{machine}/move",
    summary: "Move a machine to another host, with its processes if its tier can. For the operator",
    body: z.strictObject({ to: HostName.optional().describe("Left out, the best of the other hosts.") }),
    response: Machine,
  },
  recoverMachine: {
    method: "POST",
    path: "/v1/machines/{machine}/recover",
    summary: "Bring a lost host's machine back from its last upload, without what it wrote since",
    response: RecoveryResult,
  },
} as const satisfies Routes;
