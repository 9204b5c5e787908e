// manifest.json names the chunks of the catalog. The catalog has a line of JSON for each file and subvolume, followed by
// a line for each of its chunks. Replacing manifest.json is what makes a run count.
import { hash } from "node:crypto";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { KiB } from "../../contract/units.ts";
import { type Chunks, createCutter, damaged } from "./chunks.ts";
import { MANIFEST, type Place } from "./place.ts";

const FORMAT = 1;

const ChunkId = z.string().regex(/^[0-9a-f]{64}$/);
const VolumePath = z.string().regex(/^[a-z]+\/[\w-]+$/);
const InHome = z.string().refine((path) => path.split("/").every((part) => !["", ".", ".."].includes(part)));

const Volume = z.object({
  type: z.literal("volume"),
  /** In the pool. */
  path: VolumePath,
  /** What it is stored as a difference from, which comes earlier in the catalog. */
  parent: VolumePath.optional(),
  /** Changes whenever its content or its parent's does. */
  stamp: z.string(),
  /** Whose disk limit its data counts against. */
  machineId: z.string().optional(),
  /** So many of its chunks hold commands. The rest, which follow, hold the data that those write. */
  commandChunks: z.int(),
});
const HomeFile = z.object({
  type: z.enum(["file", "directory", "link"]),
  path: InHome,
  mode: z.int(),
  modifiedAt: z.number(),
  stamp: z.string(),
  target: z.string().optional(),
});
const Heading = z.discriminatedUnion("type", [Volume, HomeFile]);

export type VolumeEntry = z.output<typeof Volume> & { chunks: string[] };
export type FileEntry = z.output<typeof HomeFile> & { chunks: string[] };
export type Entry = VolumeEntry | FileEntry;

const Summary = z.object({
  berth: z.string(),
  takenAt: z.iso.datetime(),
  /** Tells one home from another, wherever it is restored. */
  homeId: z.string(),
  migrations: z.array(z.string()),
  /** The pool's index of images. */
  images: z.string(),
  /** How many disks and snapshots it leaves out, as only object storage had them. */
  dropped: z.int().optional(),
  /** Set if the home has a vault. */
  vaultKey: z.object({ fingerprint: z.string(), included: z.boolean() }).optional(),
});
export type Summary = z.output<typeof Summary>;

const Content = Summary.extend({ catalog: z.array(ChunkId) });
const Envelope = z.object({ format: z.int(), sha256: z.string(), content: z.unknown() });

export type Backup = z.output<typeof Content> & { entries: Entry[] };

export const chunksOf = (backup: Backup): Set<string> =>
  new Set([...backup.catalog, ...backup.entries.flatMap((entry) => entry.chunks)]);

/** Undefined if no run has finished there. */
export async function readManifest(place: Place): Promise<z.output<typeof Content> | undefined> {
  const text = (await place.read(MANIFEST))?.toString();
  if (text === undefined) return undefined;
  let envelope: z.output<typeof Envelope>;
  try {
    envelope = Envelope.parse(JSON.parse(text));
  } catch (cause) {
    throw damaged(place, `${MANIFEST} cannot be read`, cause);
  }
  if (envelope.format !== FORMAT) {
    const message = `the back-up in ${place.name} has format ${envelope.format}; this Berth reads ${FORMAT}`;
    throw new BerthError("unsupported", message, { hint: "run the newer Berth that wrote it" });
  }
  if (hash("sha256", JSON.stringify(envelope.content ?? null)) === envelope.sha256)
    return Content.parse(envelope.content);
  throw damaged(place, `${MANIFEST} does not match its checksum`);
}

export async function readCatalog(chunks: Chunks, catalog: string[]): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const chunk of chunks.read(catalog)) {
    for (const line of chunk.toString().trimEnd().split("\n")) {
      if (line.startsWith("{")) entries.push({ ...Heading.parse(JSON.parse(line)), chunks: [] });
      else entries.at(-1)?.chunks.push(ChunkId.parse(line));
    }
  }
  return entries;
}

function* catalogOf(entries: Entry[]): Iterable<Buffer> {
  const cutter = createCutter(32 * KiB);
  for (const { chunks, ...heading } of entries) {
    for (const line of [JSON.stringify(Heading.parse(heading)), ...chunks]) {
      yield* cutter.add(Buffer.from(`${line}\n`));
    }
  }
  yield* cutter.end();
}

export async function writeBackup(
  place: Place,
  chunks: Chunks,
  { entries, ...summary }: Summary & { entries: Entry[] },
): Promise<Backup> {
  const content = { ...summary, catalog: await chunks.store(catalogOf(entries), new Set()) };
  const envelope = { format: FORMAT, sha256: hash("sha256", JSON.stringify(content)), content };
  await place.commit(Buffer.from(`${JSON.stringify(envelope, null, 2)}\n`));
  return { ...content, entries };
}
