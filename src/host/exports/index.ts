import { buffer, text } from "node:stream/consumers";
import { MiB } from "../../contract/units.ts";
import { isErrno } from "../../lib/system-errors.ts";
import type { UnpackJob } from "../diff/walker/jobs.ts";
import type { Walker } from "../diff/walker/run.ts";
import type { Images } from "../images/store.ts";
import type { Arrival, HostExports } from "../interface/exports.ts";
import type { ByteStream } from "../interface/guest.ts";
import { NOBODY } from "../linux/id-ranges.ts";
import { streamThrough } from "../linux/stream-through.ts";
import { flush } from "../storage/btrfs.ts";
import { diskPath, snapshotPath } from "../storage/disks.ts";
import type { Pool } from "../storage/pool.ts";
import { invalidArchive, parseJson } from "./records.ts";
import { cutShort, notAnExport, readSections, writeSections } from "./sections.ts";

const MAX_MANIFEST = 4 * MiB;
/** The decompressor reads hostile bytes, and needs no rights. */
const DECOMPRESSOR_USER = NOBODY;
const ZSTD_MAGIC = [0x28, 0xb5, 0x2f, 0xfd];

/** Tells a file of another kind from a damaged one. */
async function* onlyZstd(file: ByteStream): ByteStream {
  let seen = 0;
  for await (const piece of file) {
    if (ZSTD_MAGIC.slice(seen, seen + piece.length).some((byte, index) => piece[index] !== byte)) throw notAnExport();
    seen += piece.length;
    yield piece;
  }
  if (seen === 0) throw notAnExport();
}

function decompress(file: ByteStream, signal: AbortSignal): AsyncGenerator<Buffer> {
  return streamThrough("zstd", ["-d", "-c", "-q", "--memory=128MB"], {
    input: onlyZstd(file),
    user: DECOMPRESSOR_USER,
    signal,
    explain({ code, said }) {
      if (code === null) return new Error(`zstd was killed: ${said}`);
      return /premature end|unexpected end/.test(said)
        ? cutShort()
        : invalidArchive("it is damaged, and does not decompress");
    },
  });
}

export function openExports({ pool, images, walker }: { pool: Pool; images: Images; walker: Walker }): HostExports {
  async function open(file: ByteStream, cancelled?: AbortSignal): Promise<Arrival> {
    await using undo = new AsyncDisposableStack();
    const closed = new AbortController();
    const signal = cancelled ? AbortSignal.any([cancelled, closed.signal]) : closed.signal;
    const content = decompress(file, signal);
    undo.defer(async () => {
      // This ends a read that is waiting for the client.
      closed.abort();
      await content.return(undefined);
    });
    const sections = await readSections(content);
    const manifest = parseJson(await buffer(sections.next("manifest", MAX_MANIFEST)));
    const unpack = async (job: UnpackJob): Promise<void> => {
      await buffer(walker({ job: "unpack", ...job }, { input: sections.next(job.kind, 2 * job.maxBytes), signal }));
    };

    const held = undo.move();
    return {
      manifest,
      async readImage({ name, digest, maxBytes }) {
        try {
          await images.add({
            name,
            fill: (directory) => unpack({ kind: "image", directory, maxBytes }),
            imported(found) {
              if (found !== digest) throw invalidArchive("its image does not match its digest");
            },
          });
        } catch (error) {
          throw isErrno(error, "ENAMETOOLONG") ? invalidArchive("a path in its image is too long") : error;
        }
      },
      async skipImage({ maxBytes }) {
        for await (const _piece of sections.next("image", maxBytes));
      },
      async readDisk({ diskId }, { maxBytes }) {
        const directory = diskPath(pool, diskId);
        await unpack({ kind: "disk", directory, maxBytes });
        await sections.end();
        await flush(directory);
      },
      [Symbol.asyncDispose]: () => held.disposeAsync(),
    };
  }

  return {
    open,
    measure: async (snapshotId, signal) =>
      Number(
        await text(walker({ job: "measure", kind: "disk", directory: snapshotPath(pool, snapshotId) }, { signal })),
      ),
    write({ manifest, imageDigest, snapshotId }, signal) {
      const input = writeSections([
        [Buffer.from(JSON.stringify(manifest))],
        walker({ job: "pack", kind: "image", directory: images.rootOf(imageDigest) }, { signal }),
        walker({ job: "pack", kind: "disk", directory: snapshotPath(pool, snapshotId) }, { signal }),
      ]);
      const explain = ({ said }: { said: string }): Error => new Error(`zstd failed: ${said}`);
      return streamThrough("zstd", ["-1", "-T4", "-c", "-q"], { input, signal, explain });
    },
  };
}
