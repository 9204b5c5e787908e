// A back-up in object storage has the layout of one in a directory, so any S3 client can copy one to the other.
import { basename } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import { mapLimited } from "../../lib/turns.ts";
import { openBucket } from "../objects/bucket.ts";
import type { S3Settings } from "../objects/settings.ts";
import { CHUNKS, MANIFEST, type Place } from "./place.ts";

export interface BucketPlace extends Place, Disposable {
  /** Before a run writes. It refuses an address that holds anything but a back-up, which `marker` tells. */
  claim(marker: string): Promise<void>;
}

export function inBucket(s3: S3Settings, address: string): BucketPlace {
  const bucket = openBucket(s3, address);
  /** As they were at `claim`. */
  let [objects, manifest] = [new Map<string, number>(), undefined as Buffer | undefined];

  return {
    name: address,
    async claim(marker) {
      manifest = await bucket.get(MANIFEST);
      objects = await bucket.list("");
      if (objects.has(marker)) return;
      if (objects.size === 0) return bucket.put(marker, Buffer.alloc(0));
      throw new BerthError("conflict", `${address} holds other objects, and is not a Berth back-up`, {
        hint: `name a new prefix, such as ${address}/backup`,
      });
    },
    read: (path) => bucket.get(path),
    hasChunk: async (path) => Boolean(objects.get(path)),
    writeChunk: (path, bytes) => bucket.put(path, bytes),
    async keepChunks(names) {
      const unwanted = [...objects.keys()].filter(
        (path) => path.startsWith(`${CHUNKS}/`) && !names.has(basename(path)),
      );
      await mapLimited(unwanted, 8, (path) => bucket.remove(path));
    },
    async commit(next) {
      // There is no lock. A run that finished meanwhile has removed chunks that this one counts on.
      if ((await bucket.get(MANIFEST))?.toString() !== manifest?.toString()) {
        throw new BerthError("in_use", `another back-up was written to ${address} meanwhile`, {
          hint: "give each home an address of its own, and run this again",
        });
      }
      await bucket.put(MANIFEST, next);
    },
    [Symbol.dispose]: () => bucket[Symbol.dispose](),
  };
}
