// POOL/images holds a read-only subvolume named for each image's digest, and index.json, which lists them.
// An image exists once the index names it. Anything else there is left from a crash, and the next change clears it.
import { randomBytes } from "node:crypto";
import { chmod, mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { ImageName } from "../../contract/api/images.ts";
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
const DIGEST_START = /^[0-9a-f]{12,64}$/;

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
  /** An empty subvolume, until it is disposed or this process dies. With `from`, a copy of that image. */
  draft(from?: string): Promise<{ path: string } & AsyncDisposable>;
  /** Removes what a crash left half-made. */
  clearLeftovers(): Promise<void>;
  /** The caller makes sure that nothing stands on it. Removing what is not there does nothing. With `name`, its other names stay. */
  remove(digest: string, name?: string): Promise<void>;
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

  async function draft(from?: string): Promise<{ path: string } & AsyncDisposable> {
    const path = join(directory, `draft-${randomBytes(8).toString("hex")}`);
    await using undo = new AsyncDisposableStack();
    const claim = await locked(() => sweep().then(() => lockFile(`${path}.lock`)));
    undo.defer(() => claim.close().then(() => locked(sweep)));
    await (from ? snapshotSubvolume(rootOf(from), path) : createSubvolume(path));
    await chmod(path, 0o755);
    const held = undo.move();
    return { path, [Symbol.asyncDispose]: () => held.disposeAsync() };
  }

  return {
    draft,
    list,
    rootOf,
    clearLeftovers: () => locked(sweep),
    async find(nameOrDigest) {
      const isDigest = DIGEST_START.test(nameOrDigest);
      return (await list()).find(
        ({ name, digest, imported }) =>
          !imported && (isDigest ? digest.startsWith(nameOrDigest) : name === nameOrDigest),
      );
    },
    async add(options) {
      if (!ImageName.safeParse(options.name).success) {
        throw new BerthError("invalid_argument", `${JSON.stringify(options.name)} cannot name an image`, {
          hint: "use up to 255 letters, digits and . _ - : / @, such as debian-13",
          field: "name",
        });
      }
      await using tree = await draft(options.from);
      await options.fill(tree.path);
      return await publish(options, tree.path);
    },
    async remove(digest, name) {
      await locked(async () => {
        const images = await read();
        if (images)
          await write(images.filter((image) => image.digest !== digest || (name ?? image.name) !== image.name));
        await sweep();
      });
    },
  };
}
