import { mkdir, readFile } from "node:fs/promises";
import { isIP } from "node:net";
import { type Document, parseDocument } from "yaml";
import { z } from "zod";
import { duration, size } from "../contract/api/values.ts";
import { BerthError } from "../contract/errors.ts";
import { parseInput } from "../contract/parse.ts";
import { GiB, MiB } from "../contract/units.ts";
import { writeAtomically } from "../lib/atomic-file.ts";
import type { Home } from "../lib/home.ts";
import { unless } from "../lib/system-errors.ts";

const DAY = 86_400;

const Address = z.coerce.string().transform((text, context) => {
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

/** docs/configuration.md describes each setting. */
const Config = z.strictObject({
  version: z.literal(1, "is newer than this Berth understands").default(1),
  listen: Address.prefault("127.0.0.1:7420"),
  sshListen: Address.prefault("127.0.0.1:7422"),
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
  snapshotRetention: duration(1).default(30 * DAY),
  commandRetention: duration(1).default(30 * DAY),
  timelineRetention: duration(1).default(90 * DAY),
  commandLogSpace: size(MiB).default(4 * GiB),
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

async function load(home: Home): Promise<Document> {
  const document = parseDocument((await unless("ENOENT", readFile(home.config, "utf8"))) ?? "version: 1\n");
  const [error] = document.errors;
  if (!error) return document;
  throw new BerthError("invalid_argument", `${home.config}: ${error.message}`, { hint: "correct that line" });
}

function check(home: Home, values: unknown): Config {
  const hint = `correct the flag, or the setting in ${home.config}; docs/configuration.md lists them`;
  return parseInput(Config, values, { subject: home.config, hint });
}

/** The file's settings, with `flags` laid over them. */
export async function readConfig(home: Home, flags: ConfigInput = {}): Promise<Config> {
  const written: unknown = (await load(home)).toJS() ?? {};
  return check(home, typeof written === "object" && !Array.isArray(written) ? { ...written, ...flags } : written);
}

/** Sets the given values, keeping the file's other settings and its comments. Nothing is written if one is wrong. */
export async function updateConfig(home: Home, changes: ConfigInput): Promise<Config> {
  const document = await load(home);
  const { pool = {}, ...top } = changes;
  for (const [key, value] of Object.entries(top)) if (value !== undefined) document.set(key, value);
  for (const [key, value] of Object.entries(pool)) if (value !== undefined) document.setIn(["pool", key], value);
  const config = check(home, document.toJS() ?? {});
  await mkdir(home.root, { recursive: true, mode: 0o700 });
  await writeAtomically(home.config, document.toString());
  return config;
}
