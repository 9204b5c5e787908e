// What an export says of its machine. Only what is listed here travels: never a network rule, a secret or an id.
import { z } from "zod";
import { CreateMachine, Isolation } from "../../contract/api/machines.ts";
import { Name } from "../../contract/api/values.ts";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { LIMITS } from "../../contract/limits.ts";
import { parseInput } from "../../contract/parse.ts";
import { MiB } from "../../contract/units.ts";
import { VERSION } from "../../contract/version.ts";
import { fromJson } from "../../store/json.ts";
import type { MachineRow } from "../machines/rows.ts";
import { merge } from "../machines/settings.ts";

const FORMAT = 1;
const HEADROOM = 64 * MiB;

const Carried = z.object(CreateMachine.shape).pick({
  cpus: true,
  memory: true,
  disk: true,
  pids: true,
  env: true,
  labels: true,
  autoResume: true,
  ttl: true,
  sleepAfter: true,
  archiveAfter: true,
  deleteAfter: true,
  snapshotEvery: true,
  snapshotBeforeCommand: true,
});

const Manifest = z.object({
  version: z.literal(FORMAT),
  architecture: z.string().regex(/^\w{1,20}$/),
  machine: Carried.required().extend({ name: Name, isolation: Isolation }),
  image: z.object({
    name: z.string().regex(/^[a-z0-9][\w.:/@-]{0,254}$/i),
    digest: z.string().regex(/^[0-9a-f]{64}$/),
    bytes: z.int().min(0),
  }),
  disk: z.object({ bytes: z.int().min(0) }),
});
export type Manifest = z.output<typeof Manifest>;

export function manifestOf(row: MachineRow, bytes: { image: number; disk: number }): object {
  const settings = fromJson(row.settings);
  const machine = {
    ...Object.fromEntries(Object.entries(settings).filter(([name]) => name in Carried.shape)),
    name: row.name,
    isolation: row.isolation,
    labels: fromJson(row.labels),
    // A fork holds data that its parent paid for. On arrival all of it counts against this machine.
    disk:
      bytes.disk > settings.disk
        ? Math.min(LIMITS.maxDisk, Math.ceil(bytes.disk / MiB) * MiB + HEADROOM)
        : settings.disk,
    // What is left of it, so that a machine does not expire in the file.
    ttl: row.expiresAt === null ? null : Math.max(1, Math.ceil((row.expiresAt - Date.now()) / 1000)),
  };
  return {
    version: FORMAT,
    writtenBy: VERSION,
    exportedAt: new Date().toISOString(),
    architecture: process.arch,
    machine,
    image: { name: row.image, digest: row.imageDigest, bytes: bytes.image },
    disk: { bytes: bytes.disk },
  };
}

export function parseManifest(input: unknown): Manifest {
  const refuse = (why: string, hint = "export the machine again"): BerthError =>
    new BerthError("invalid_archive", `the file cannot be imported: ${why}`, { hint });
  const version = z.object({ version: z.int() }).safeParse(input).data?.version ?? FORMAT;
  if (version > FORMAT) {
    throw refuse(
      `its manifest has version ${version}, and this Berth reads ${FORMAT}`,
      "upgrade this server: berth upgrade",
    );
  }
  try {
    const manifest = parseInput(Manifest, input, { subject: "the whole", hint: "" });
    merge("env", manifest.machine.env);
    if (manifest.disk.bytes > manifest.machine.disk) throw refuse("its disk is larger than its own limit");
    if (manifest.architecture === process.arch) return manifest;
    throw refuse(
      `it is for ${manifest.architecture}, and this host is ${process.arch}`,
      `import it on an ${manifest.architecture} host`,
    );
  } catch (error) {
    throw hasCode(error, "invalid_argument") ? refuse(`in its manifest, ${error.message}`) : error;
  }
}
