// Reading an upload. Its root names the chunks of its index, and the index those of its content, each by its SHA-256.
// docs/object-storage.md describes the format.
import { hash } from "node:crypto";
import { zstdDecompressSync } from "node:zlib";
import { BerthError } from "../../../contract/errors.ts";
import { KiB, MiB } from "../../../contract/units.ts";
import { ahead } from "../../../lib/ahead.ts";
import type { UploadRef } from "../../interface/objects.ts";
import type { Bucket } from "../bucket.ts";
import { CHUNK, cut } from "./cut.ts";

const FORMAT = 1;
/** Chunks that lie this close in a pack are read by one request. */
const GAP = 256 * KiB;
const MOST_PER_REQUEST = 16 * MiB;

export type Store = Pick<Bucket, "address" | "get" | "put" | "list">;

/** `pack` is an object's name in the folder, as `UPLOAD/PACK`. */
export interface Chunk {
  checksum: string;
  pack: string;
  start: number;
  length: number;
}

export const lineOf = ({ checksum, pack, start, length }: Chunk): string => `${checksum} ${pack} ${start} ${length}\n`;

function chunksIn(lines: string): Chunk[] {
  return lines
    .split("\n")
    .slice(0, -1)
    .map((line) => {
      const [checksum = "", pack = "", start, length] = line.split(" ");
      return { checksum, pack, start: Number(start), length: Number(length) };
    });
}

export function damaged(store: Store, name: string, how: string): BerthError {
  return new BerthError("invalid_archive", `the object ${store.address}/${name} ${how}`, {
    hint: "bring that object back from the bucket's versions or its replica, or use another snapshot",
  });
}

interface Request {
  pack: string;
  start: number;
  end: number;
  chunks: Chunk[];
}

function* requestsFor(chunks: Chunk[]): Generator<Request> {
  let open: Request | undefined;
  for (const chunk of chunks) {
    const { pack, start } = chunk;
    const isNear = open?.pack === pack && start >= open.start && start <= open.end + GAP;
    if (!open || !isNear || open.chunks.length * CHUNK.least > MOST_PER_REQUEST) {
      if (open) yield open;
      open = { pack, start, end: start, chunks: [] };
    }
    open.chunks.push(chunk);
    open.end = Math.max(open.end, start + chunk.length);
  }
  if (open) yield open;
}

function unpack(stored: Buffer): Buffer | undefined {
  try {
    return zstdDecompressSync(stored, { maxOutputLength: CHUNK.most });
  } catch {
    return undefined;
  }
}

/** Each comes only after it has matched its checksum. */
async function* readChunks(store: Store, chunks: Chunk[]): AsyncGenerator<Buffer> {
  const answers = ahead(requestsFor(chunks), async (asked) => ({ asked, bytes: await store.get(asked.pack, asked) }));
  for await (const { asked, bytes } of answers) {
    if (!bytes) throw damaged(store, asked.pack, "is missing");
    for (const { checksum, start, length } of asked.chunks) {
      const content = unpack(bytes.subarray(start - asked.start, start - asked.start + length));
      if (!content || hash("sha256", content) !== checksum)
        throw damaged(store, asked.pack, "does not match its checksum");
      yield content;
    }
  }
}

export const rootName = ({ id, checksum }: Omit<UploadRef, "folder">): string => `${id}/root-${checksum}`;
export const rootOf = (index: Chunk[]): Buffer => Buffer.from(`berth-upload ${FORMAT}\n${index.map(lineOf).join("")}`);

export async function readIndex(store: Store, upload: UploadRef): Promise<{ index: Chunk[]; content: Chunk[] }> {
  const root = await store.get(rootName(upload));
  if (!root) throw damaged(store, rootName(upload), "is missing");
  if (hash("sha256", root) !== upload.checksum) throw damaged(store, rootName(upload), "does not match its checksum");
  const [, format, lines = ""] = /^berth-upload (\d+)\n(.*)$/s.exec(root.toString()) ?? [];
  if (Number(format) !== FORMAT) {
    throw new BerthError("unsupported", `upload ${upload.id} has format ${format}; this Berth reads ${FORMAT}`, {
      hint: "upgrade this host: berth upgrade",
    });
  }
  const index = chunksIn(lines);
  return { index, content: chunksIn(Buffer.concat(await Array.fromAsync(readChunks(store, index))).toString()) };
}

/** Whether the upload is of exactly these bytes. Only its index is read. */
export async function hasContent(store: Store, upload: UploadRef, stream: AsyncIterable<Buffer>): Promise<boolean> {
  const { content } = await readIndex(store, upload);
  let count = 0;
  for await (const chunk of cut(stream)) if (hash("sha256", chunk) !== content[count++]?.checksum) return false;
  return count === content.length;
}

export async function* readUpload(store: Store, upload: UploadRef): AsyncGenerator<Buffer> {
  yield* readChunks(store, (await readIndex(store, upload)).content);
}
