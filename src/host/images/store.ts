// POOL/images holds a read-only subvolume named for each image's digest, and index.json, which lists them.
// An image exists once the index names it. Anything else there is left from a crash, and the next change clears it.
import { randomBytes } from "node:crypto";
import { chmod, mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { writeAtomically } from "../../lib/atomic-file.ts";
import { unless } from "../../lib/system-errors.ts";
import { createTurns } from "../../lib/turns.ts";
import { lockFile, tryLockFile } from "../linux/file-lock.ts";
import { commit, createSubvolume, deleteSubvolume, flush, setReadOnly, snapshotSubvolume } from "../storage/btrfs.ts";
import { digestTree } from "./digest.ts";

export const BASE_IMAGE = "debian-13";

const FORMAT = 1;
const DIGEST = /^[0-9a-f]{64}$/;
const NAME = /^[a-z0-9][\w.:/@-]{0,254}$/i;

const Image = z.object({
  name: z.string(),
  digest: z.string().regex(DIGEST),
  /** The sum of its files' lengths. */
  bytes: z.number(),
  createdAt: z.iso.datetime(),
  /** "built", "archive", or the reference that it was pulled by. */
  source: z.string().optional(),
  /** It came with an imported machine, and `find` does not find it. */
  imported: z.boolean().optional(),
});
export type Image = z.output<typeof Image>;

/** Waiting for a file lock takes one of Node's few worker threads, which the holder may need, so callers queue here. */
const turns = createTurns();

const Index = z.object({ version: z.literal(FORMAT), images: z.array(Image) });

interface NewImage {
  name: string;
  source?: string;
  /** The digest of an image that it starts as a copy of. */
  from?: string | undefined;
  fill(directory: string): Promise<void>;
  /** Marks it as imported. It is given the digest, and throws to refuse the image. */
  imported?: (digest: string) => void;
}

export interface Images {
  /** Newest first. Of several with one name, the first is the one that the name means. */
  list(): Promise<Image[]>;
  find(nameOrDigest: string): Promise<Image | undefined>;
  /** The image's root directory. */
  rootOf(digest: string): string;
  /** `fill` writes the root file system into a directory. The name's former image stays, under its digest. */
  add(options: NewImage): Promise<Image>;
  /** Removes what a crash left half-made. */
  clearLeftovers(): Promise<void>;
  /** The caller makes sure that nothing stands on it. Removing what is not there does nothing. */
  remove(digest: string): Promise<void>;
}

/** Nothing is cached, so several processes can share one pool's images. */
export function openImages(poolRoot: string): Images {
  const directory = join(poolRoot, "images");
  const indexFile = join(directory, "index.json");

  async function read(): Promise<Image[] | undefined> {
    const text = await unless("ENOENT", readFile(indexFile, "utf8"));
    try {
      return text === undefined ? undefined : Index.parse(JSON.parse(text)).images;
    } catch (cause) {
      throw new BerthError("unsupported", `${indexFile} is damaged, or is not in format ${FORMAT}`, {
        hint: "run the newer Berth that wrote it, or restore the file from a back-up",
        cause,
      });
    }
  }

  async function write(images: Image[]): Promise<void> {
    await writeAtomically(indexFile, `${JSON.stringify({ version: FORMAT, images }, null, 2)}\n`);
    await commit(directory);
  }

  /** Call it with the lock held. A draft is abandoned if nobody holds the draft's own lock. */
  async function sweep(): Promise<void> {
    const images = await read();
    for (const entry of await readdir(directory)) {
      const path = join(directory, entry);
      if (DIGEST.test(entry)) {
        // Without an index there is no telling which of them machines stand on.
        if (images && !images.some((image) => image.digest === entry)) await deleteSubvolume(path);
      } else if (/^draft-\w+\.lock$/.test(entry)) {
        await using abandoned = await tryLockFile(path);
        if (!abandoned) continue;
        await unless("ENOENT", deleteSubvolume(path.slice(0, -".lock".length)));
        await rm(path);
      }
    }
  }

  function locked<T>(work: () => Promise<T>): Promise<T> {
    return turns.take(directory, async () => {
      await mkdir(directory, { recursive: true });
      await using _lock = await lockFile(join(directory, "index.lock"));
      return await work();
    });
  }

  const list = async () => (await read()) ?? [];

  function rootOf(digest: string): string {
    if (DIGEST.test(digest)) return join(directory, digest);
    throw new BerthError("invalid_argument", `${JSON.stringify(digest)} is not an image's digest`, {
      hint: "a digest is 64 hexadecimal digits",
    });
  }

  async function publish({ name, source, imported }: NewImage, draft: string): Promise<Image> {
    await setReadOnly(draft);
    // The files reach the disk before the index names them.
    const [content] = await Promise.all([digestTree(draft), flush(draft)]);
    imported?.(content.digest);
    const image = {
      name,
      ...content,
      source,
      createdAt: new Date().toISOString(),
      ...(imported && { imported: true }),
    };
    return locked(async () => {
      const present = (await readdir(directory)).includes(image.digest);
      if (!present) await rename(draft, rootOf(image.digest));
      await commit(directory);
      await write([image, ...(await list()).filter((other) => other.name !== name || other.digest !== image.digest)]);
      return image;
    });
  }

  return {
    list,
    rootOf,
    clearLeftovers: () => locked(sweep),
    async find(nameOrDigest) {
      return (await list()).find((image) => !image.imported && [image.name, image.digest].includes(nameOrDigest));
    },
    async add(options) {
      if (!NAME.test(options.name) || DIGEST.test(options.name)) {
        throw new BerthError("invalid_argument", `${JSON.stringify(options.name)} cannot name an image`, {
          hint: "use up to 255 letters, digits and . _ - : / @, such as debian-13",
          field: "name",
        });
      }
      const draft = join(directory, `draft-${randomBytes(8).toString("hex")}`);
      const claim = await locked(() => sweep().then(() => lockFile(`${draft}.lock`)));
      try {
        await (options.from ? snapshotSubvolume(rootOf(options.from), draft) : createSubvolume(draft));
        await chmod(draft, 0o755);
        await options.fill(draft);
        return await publish(options, draft);
      } finally {
        await claim.close();
        await locked(sweep);
      }
    },
    async remove(digest) {
      await locked(async () => {
        const images = await read();
        if (images) await write(images.filter((image) => image.digest !== digest));
        await sweep();
      });
    },
  };
}
