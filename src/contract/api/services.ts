import { z } from "zod";
import { dictionary } from "../dictionary.ts";
import { LIMITS } from "../limits.ts";
import { lines, type Routes } from "./route.ts";
import { Count, duration, Flag, GuestPath, Name, page, Time, text, UserName, Variables } from "./values.ts";

export const SERVICES_PER_MACHINE = 32;

const PORT = "must be a port from 1 to 65535";
export const Port = z.int(PORT).min(1, PORT).max(65_535, PORT);

export const ServiceDefinition = z
  .strictObject({
    argv: z.array(text(LIMITS.argumentBytes)).min(1).max(LIMITS.arguments).optional().describe("Run with no shell."),
    shell: text(LIMITS.argumentBytes).min(1).optional().describe("Run by bash, or by sh in an image without it."),
    cwd: GuestPath.optional(),
    env: Variables.optional().describe("Laid over the machine's variables."),
    user: UserName.optional(),
    port: Port.optional().describe("It is ready once this port takes a connection."),
    readyPath: text(2048)
      .startsWith("/", "must start with /")
      .optional()
      .describe("It is ready once a GET of this path on `port` answers with a status below 400."),
  })
  .meta({ id: "ServiceDefinition" });
export type ServiceDefinition = z.output<typeof ServiceDefinition>;

export const ServiceDefinitions = dictionary(Name, ServiceDefinition).describe(
  "By name. Each takes the place of a snapshot's service of that name.",
);

const Wait = z.strictObject({
  wait: duration(0, 3600)
    .default(60)
    .describe("Fail unless it is ready within this long; it stays defined either way. 0 answers at once."),
});

export const AddService = z
  .strictObject({
    name: Name,
    ...ServiceDefinition.shape,
    replace: z.boolean().optional().describe("Take the place of a different service of this name."),
    ...Wait.shape,
  })
  .meta({ id: "AddService" });
export type AddService = z.output<typeof AddService>;

export const Service = z
  .object({
    name: z.string(),
    argv: z.array(z.string()).nullable(),
    shell: z.string().nullable(),
    cwd: z.string().nullable(),
    env: z.record(z.string(), z.string()),
    user: z.string(),
    port: z.int().nullable(),
    readyPath: z.string().nullable(),
    state: z
      .enum(["starting", "ready", "backoff", "asleep", "stopped", "unknown"])
      .describe("`asleep` and `stopped` follow the machine. `unknown` means that the machine did not answer."),
    pid: z.int().nullable(),
    restarts: z.int().describe("In this boot, since its definition last changed."),
    lastExit: z
      .object({
        code: z.int().nullable(),
        signal: z.string().nullable(),
        error: z.string().nullable().describe("Why it could not be started."),
        at: Time,
      })
      .nullable(),
  })
  .meta({ id: "Service" });
export type Service = z.output<typeof Service>;

export const ServiceOutput = z
  .object({
    data: z.base64().describe("Stdout and stderr together."),
    cursor: z.int().describe("Where to read on from. It jumps ahead where old output was dropped."),
  })
  .meta({ id: "ServiceOutput" });

const SERVICES = "/v1/machines/{machine}/services";

export const serviceRoutes = {
  addService: {
    method: "POST",
    path: SERVICES,
    summary: "Keep a program running, in this boot and every later one. This does not resume an archived machine",
    body: AddService,
    response: Service,
    status: 201,
  },
  listServices: {
    method: "GET",
    path: SERVICES,
    summary: "List all of a machine's services by name. This does not wake it",
    response: page(Service),
  },
  removeService: {
    method: "DELETE",
    path: `${SERVICES}/{service}`,
    summary: "Stop a service and forget it. This does not wake the machine",
  },
  restartService: {
    method: "POST",
    path: `${SERVICES}/{service}/restart`,
    summary: "Stop a service and start it again",
    body: Wait,
    response: Service,
  },
  readServiceLogs: {
    method: "GET",
    path: `${SERVICES}/{service}/logs`,
    summary: "Stream a service's output",
    query: z.strictObject({ cursor: Count.default(0), follow: Flag.default(false) }),
    response: lines(ServiceOutput),
  },
} as const satisfies Routes;
