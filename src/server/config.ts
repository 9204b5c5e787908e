import { mkdir, readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { z } from "zod";
import { HostName } from "../contract/api/hosts.ts";
import { Isolation } from "../contract/api/machines.ts";
import { ruleList } from "../contract/api/network.ts";
import { duration, size } from "../contract/api/values.ts";
import { BerthError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import { GiB, MiB } from "../contract/units.ts";
import { ObjectSettings, S3Settings, withObjectVariables } from "../host/objects/settings.ts";
import { writeAtomically } from "../lib/atomic-file.ts";
import type { Home } from "../lib/home.ts";
import { unless } from "../lib/system-errors.ts";
import { readYaml, type YamlFile } from "../lib/yaml-file.ts";

const DAY = 86_400;

export const Address = z.coerce.string().transform((text, context) => {
  const match = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text.trim());
  if (match && Number(match[3]) <= 65_535) return { host: match[1] || match[2] || "127.0.0.1", port: Number(match[3]) };
  context.addIssue({ code: "custom", message: `must be HOST:PORT, such as 127.0.0.1:7420, not "${text}"` });
  return z.NEVER;
});
export type Address = z.output<typeof Address>;

const Range = z.string().refine((text) => {
  const [address = "", bits = "0", ...rest] = text.split("/");
  const family = isIP(address);
  return family !== 0 && rest.length === 0 && /^\d+$/.test(bits) && Number(bits) <= (family === 4 ? 32 : 128);
}, "must be a range such as 10.1.0.0/16");

const FleetHosts = z
  .array(
    z.strictObject({
      name: HostName,
      address: z
        .string()
        .refine(
          (text) => /^.+:\d+$/.test(text) && Address.safeParse(text).success,
          "must be HOST:PORT, such as 10.0.0.2:7424",
        ),
    }),
  )
  .refine((hosts) => new Set(hosts.map(({ name }) => name)).size === hosts.length, "must name each host once");

export const FleetSettings = z.strictObject({ hosts: FleetHosts.optional(), lease: duration(2, 3600).default(60) });

const retention = duration(1, 36_500 * DAY);

/** docs/configuration.md describes each setting. */
export const Config = z.strictObject({
  version: z.literal(1, "is newer than this Berth understands").default(1),
  listen: Address.prefault("127.0.0.1:7420"),
  sshListen: Address.prefault("127.0.0.1:7422"),
  sshPort: z.int().min(1).max(65_535).optional(),
  previewListen: Address.optional(),
  previewDomain: z
    .string()
    .toLowerCase()
    .regex(/^([a-z0-9-]+\.)*[a-z][a-z0-9-]*$/, "must be a domain such as previews.example.com, with no scheme or port")
    .optional(),
  previewScheme: z.enum(["http", "https"]).optional(),
  previewPort: z.int().min(1).max(65_535).optional(),
  previewWait: duration(1, 3600).default(60),
  tlsCert: z.string().optional(),
  tlsKey: z.string().optional(),
  allowPrivate: z.array(Range).default([]),
  logLevel: z.enum(["debug", "info", "warn", "error"]).default("info"),
  overcommit: z.number().min(0.01).default(20),
  readyMachines: z.int().min(0).max(100).default(2),
  snapshotRetention: retention.default(30 * DAY),
  commandRetention: retention.default(30 * DAY),
  timelineRetention: retention.default(90 * DAY),
  timelineWatch: z.array(z.enum(["programs", "files"])).default(["programs", "files"]),
  commandLogSpace: size(MiB).default(4 * GiB),
  buildGrace: duration(2, DAY).default(30),
  fleet: FleetSettings.optional(),
  e2b: z
    .strictObject({
      isolation: Isolation.default("container"),
      openNetwork: z.boolean().default(false),
      allow: ruleList("e2b.allow", 100).default([]),
      publicPorts: z.boolean().default(false),
    })
    .prefault({}),
  s3: S3Settings.prefault({}),
  objects: ObjectSettings.prefault({}),
  pool: z
    .strictObject({
      directory: z.string().startsWith("/", "must be an absolute path").optional(),
      maxSize: size(256 * MiB).optional(),
      reserve: size(0).default(2 * GiB),
    })
    .prefault({}),
});
export type Config = z.output<typeof Config>;
export type ConfigInput = z.input<typeof Config>;

async function load(home: Home): Promise<YamlFile> {
  const bytes = await unless("ENOENT", readFile(home.config));
  return readYaml(bytes ?? Buffer.from("version: 1\n"), home.config, Config);
}

function check(home: Home, file: YamlFile, flags: ConfigInput = {}): Config {
  const { values } = file;
  const hint = `correct the flag, or the setting in ${home.config}; docs/configuration.md lists them`;
  try {
    const all = typeof values === "object" && !Array.isArray(values) ? { ...values, ...flags } : values;
    return parseInput(Config, all, { subject: home.config, hint });
  } catch (error) {
    if (!(error instanceof BerthError) || !error.field || error.field.replace(/\..*/s, "") in flags) throw error;
    throw new BerthError(error.code, `${file.placeOf(error.field)}: ${error.message}`, { hint, field: error.field });
  }
}

/** The file's settings, with `flags` laid over them. */
export async function readConfig(home: Home, flags: ConfigInput = {}): Promise<Config> {
  return withObjectVariables(check(home, await load(home), flags), process.env);
}

/** Sets the given values, keeping the file's other settings and its comments. Nothing is written if one is wrong. */
export async function updateConfig(home: Home, changes: ConfigInput): Promise<Config> {
  const { document } = await load(home);
  const { pool = {}, ...top } = changes;
  for (const [key, value] of Object.entries(top)) if (value !== undefined) document.set(key, value);
  // A `pool:` with nothing under it cannot take a key.
  if (document.has("pool") && !document.get("pool")) document.delete("pool");
  for (const [key, value] of Object.entries(pool)) if (value !== undefined) document.setIn(["pool", key], value);
  const given = Object.fromEntries(Object.entries(top).filter(([, value]) => value !== undefined));
  const config = check(home, readYaml(Buffer.from(document.toString()), home.config, Config), given);
  await mkdir(home.root, { recursive: true, mode: 0o700 });
  await writeAtomically(home.config, document.toString());
  return config;
}
