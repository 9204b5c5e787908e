// Writing an upload. Chunks that its bases hold are only referred to; the rest are compressed into packs of its own.
// An object is named for its content, so a second try finds what the first one sent, and neither can spoil the other.
import { hash } from "node:crypto";
import { constants, zstdCompressSync } from "node:zlib";
import { hasCode } from "../../../contract/errors.ts";
import { MiB } from "../../../contract/units.ts";
import { ahead } from "../../../lib/ahead.ts";
import { mapLimited } from "../../../lib/turns.ts";
import type { Uploaded, UploadRef } from "../../interface/objects.ts";
import { cut } from "./cut.ts";
import { type Chunk, damaged, lineOf, readIndex, rootName, rootOf, type Store } from "./read.ts";

const PACK_BYTES = 4 * MiB;
/** A pack of which less than this is in use is not drawn on again, so that it can go when its last user does. */
const WORTH_KEEPING = 1 / 5;

const ownerOf = (pack: string): string => pack.slice(0, pack.indexOf("/"));

/** The bases' chunks, by checksum, but for those whose pack is missing, cut short or mostly unused. */
async function reusableChunks(store: Store, bases: UploadRef[]): Promise<Map<string, Chunk>> {
  const chunks = new Map<string, Chunk>();
  for (const base of bases) {
    try {
      const { index, content } = await readIndex(store, base);
      for (const chunk of [...index, ...content]) if (!chunks.has(chunk.checksum)) chunks.set(chunk.checksum, chunk);
    } catch (error) {
      // Its chunks are sent again.
      if (!hasCode(error, "invalid_archive")) throw error;
    }
  }
  const byPack = Map.groupBy(chunks.values(), (chunk) => chunk.pack);
  const sizes = new Map<string, number>();
  await mapLimited([...new Set(byPack.keys().map(ownerOf))], 8, async (owner) => {
    for (const [name, size] of await store.list(`${owner}/`)) sizes.set(`${owner}/${name}`, size);
  });
  for (const [pack, inPack] of byPack) {
    const [size, used] = [sizes.get(pack) ?? 0, inPack.reduce((sum, chunk) => sum + chunk.length, 0)];
    if (used >= size * WORTH_KEEPING && inPack.every(({ start, length }) => start + length <= size)) continue;
    for (const { checksum } of inPack) chunks.delete(checksum);
  }
  return chunks;
}

export async function writeUpload(
  store: Store,
  { id, bases }: { id: string; bases: UploadRef[] },
  stream: AsyncIterable<Buffer> | Iterable<Buffer>,
): Promise<Uploaded> {
  const earlier = await store.list(`${id}/`);
  const known = await reusableChunks(store, bases);
  let sent = 0;

  async function send({ name, bytes }: { name: string; bytes: Buffer }): Promise<void> {
    sent += bytes.length;
    const isThere = async (): Promise<boolean> => (await store.get(name))?.equals(bytes) === true;
    if (earlier.has(name.slice(id.length + 1)) && (await isThere())) return;
    await store.put(name, bytes);
    if (!(await isThere())) throw damaged(store, name, "does not read back as it was written");
  }

  async function stow(source: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<{ chunks: Chunk[]; bytes: number }> {
    const whole = { chunks: [] as Chunk[], bytes: 0 };
    let open: { chunk: Chunk; stored: Buffer }[] = [];
    let filled = 0;
    function close(): { name: string; bytes: Buffer } {
      const bytes = Buffer.concat(open.map(({ stored }) => stored));
      const name = `${id}/${hash("sha256", bytes).slice(0, 24)}`;
      for (const { chunk } of open) chunk.pack = name;
      [open, filled] = [[], 0];
      return { name, bytes };
    }
    async function* packs(): AsyncGenerator<{ name: string; bytes: Buffer }> {
      for await (const content of cut(source)) {
        const checksum = hash("sha256", content);
        let chunk = known.get(checksum);
        if (!chunk) {
          const stored = zstdCompressSync(content, { params: { [constants.ZSTD_c_compressionLevel]: 1 } });
          chunk = { checksum, pack: "", start: filled, length: stored.length };
          known.set(checksum, chunk);
          open.push({ chunk, stored });
          filled += stored.length;
        }
        whole.chunks.push(chunk);
        whole.bytes += content.length;
        if (filled >= PACK_BYTES) yield close();
      }
      if (filled > 0) yield close();
    }
    for await (const _sent of ahead(packs(), send));
    return whole;
  }

  const content = await stow(stream);
  const index = await stow(content.chunks.values().map((chunk) => Buffer.from(lineOf(chunk))));
  const root = rootOf(index.chunks);
  const checksum = hash("sha256", root);
  await send({ name: rootName({ id, checksum }), bytes: root });

  const needed = new Set([...content.chunks, ...index.chunks].map((chunk) => chunk.pack));
  const packs = [...Map.groupBy(needed, ownerOf)].map(
    ([owner, names]) => [owner, names.map((name) => name.slice(owner.length + 1))] as const,
  );
  return { checksum, bytes: content.bytes, sent, packs: Object.fromEntries(packs) };
}
