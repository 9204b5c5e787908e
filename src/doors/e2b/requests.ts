// What the calls about sandboxes take. A field that is not known here is ignored, as newer clients add them.

import { unescape as unescapeOnce } from "node:querystring";
import { z } from "zod";
import { CreateMachine } from "../../contract/api/machines.ts";
import { Count, Name, Reference, text, Variables } from "../../contract/api/values.ts";
import { dictionary } from "../../contract/dictionary.ts";
import { LIMITS } from "../../contract/limits.ts";
import { MountList } from "../../contract/mounts.ts";
import { KiB, MiB } from "../../contract/units.ts";
import type { NewSandbox } from "../../core/sandboxes/create.ts";
import type { NetworkWish } from "../../core/sandboxes/rows.ts";
import { unsupported } from "./failures.ts";

const METADATA_BYTES = 64 * KiB;

/** JSON's null and a missing field mean the same to these clients. */
export function withoutNulls(value: unknown, depth = 2): unknown {
  if (depth === 0 || typeof value !== "object" || value === null || Array.isArray(value)) return value;
  const kept = Object.entries(value).filter(([, each]) => each !== null);
  return Object.fromEntries(kept.map(([key, each]) => [key, withoutNulls(each, depth - 1)]));
}

export const Seconds = z
  .int()
  .min(0)
  .max(100 * 366 * 86_400);
const Timeout = Seconds.default(300);

const Size = z.object({
  cpuCount: CreateMachine.shape.cpus,
  memoryMB: z
    .int()
    .min(LIMITS.minMemory / MiB)
    .optional(),
});

export function sizeOf({ cpuCount, memoryMB }: z.output<typeof Size>): NewSandbox["size"] {
  return { ...(cpuCount && { cpus: cpuCount }), ...(memoryMB && { memory: memoryMB * MiB }) };
}

const Destinations = z.array(z.string()).max(400).optional();
export const Network = z.looseObject({
  allowOut: Destinations,
  denyOut: Destinations,
  allow_internet_access: z.boolean().optional(),
  allowPublicTraffic: z.boolean().optional(),
});

/** Each would change what a sandbox can do or reach, so none is ignored. */
const REFUSED: Record<string, string> = {
  rules: "grant a secret, which the gateway puts into requests: docs/secrets.md",
  egressProxy: "the operator can set HTTPS_PROXY for the server",
  dnsServers: "leave it out: the gateway answers a machine's DNS",
  maskRequestHost: "leave it out: a port already sees its requests as from localhost",
  httpsPorts: "serve plain HTTP on the port",
  iam: "grant a secret: docs/secrets.md",
  mcp: "install the servers in an environment, and start them as its services",
};

function refuseUnsupported(fields: Record<string, unknown>): void {
  for (const [name, instead] of Object.entries(REFUSED)) {
    const value = fields[name];
    const empty = value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
    if (!empty) throw unsupported(name, instead);
  }
}

export function wishOf(network: z.output<typeof Network>): NetworkWish {
  refuseUnsupported(network);
  if (network.exposeLocalhostPorts === false)
    throw unsupported("exposeLocalhostPorts: false", "keep the ports private");
  return { internet: network.allow_internet_access, allowOut: network.allowOut, denyOut: network.denyOut };
}

export const Create = z.looseObject({
  ...Size.shape,
  templateID: Reference,
  timeout: Timeout,
  metadata: dictionary(text(METADATA_BYTES), text(METADATA_BYTES))
    .refine((all) => Buffer.byteLength(JSON.stringify(all)) <= METADATA_BYTES, "must be at most 64K as JSON")
    .default({}),
  envVars: Variables.default({}),
  autoPause: z.boolean().default(false),
  autoPauseMemory: z.boolean().default(true),
  autoResume: z.object({ enabled: z.boolean() }).default({ enabled: false }),
  pausedRetentionSeconds: Seconds.min(1).optional(),
  allow_internet_access: z.boolean().optional(),
  network: Network.default({}),
  volumeMounts: z
    .array(z.object({ name: Name, path: z.string().regex(/^[^:]*$/, "must not hold a colon") }))
    .nullish()
    .transform((mounts) => (mounts ?? []).map(({ name, path }) => `${name}:${path}`))
    .pipe(MountList),
});

export function newSandbox(body: z.output<typeof Create>): NewSandbox {
  refuseUnsupported(body);
  return {
    template: body.templateID,
    timeout: body.timeout,
    metadata: body.metadata,
    env: body.envVars,
    mounts: body.volumeMounts,
    size: sizeOf(body),
    onTimeout: body.autoPause ? (body.autoPauseMemory ? "pause" : "pauseDisk") : "kill",
    autoResume: body.autoResume.enabled,
    pausedRetention: body.pausedRetentionSeconds ?? null,
    network: wishOf({ ...body.network, allow_internet_access: body.allow_internet_access }),
    publicPorts: body.network.allowPublicTraffic,
  };
}

export const Memory = z.object({ memory: z.boolean().default(true) });
export const Connect = Memory.extend({ ...Size.shape, timeout: Timeout });
export const Fork = z.object({ count: z.int().min(1).max(LIMITS.forkCount).default(1), timeout: Timeout });
export const Snapshot = Memory.extend({ name: Reference.optional() });
export const Span = z.object({ start: Count.default(0), end: Count.optional() });

export const Paging = z.object({
  limit: Count.min(1).max(LIMITS.pageItems).default(100),
  nextToken: z.string().optional(),
});

/** The clients escape each key and value, and then the pair again. A query written by hand may do it once. */
function readMetadataFilter(filter: string): Record<string, string> {
  return Object.fromEntries(
    [...new URLSearchParams(filter)].map(([key, value]) => [unescapeOnce(key), unescapeOnce(value)]),
  );
}

export const Listing = Paging.extend({
  metadata: z.string().transform(readMetadataFilter).optional(),
  state: z
    .string()
    .transform((list) => list.split(",").filter(Boolean))
    .pipe(z.array(z.enum(["running", "paused"])))
    .default([]),
  template: z.string().optional(),
  startedAfter: z.iso.datetime({ offset: true }).transform(Date.parse).optional(),
  order: z.enum(["asc", "desc"]).default("desc"),
});
