// The way in for an image that Berth did not build. All of it may be hostile:
//
// 1. skopeo, with no privilege, fetches and verifies it, and leaves plain layers in a staging subvolume.
// 2. umoci, which must be root to set owners, unpacks them where it can see nothing else.
// 3. The walker goes over the result, and takes out what no machine could have made.
//
// Both subvolumes have a quota, and are drafts of the image store, which clears them after a crash.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { BerthError } from "../../../contract/errors.ts";
import { formatSize, MiB } from "../../../contract/units.ts";
import { isErrno, messageOf } from "../../../lib/system-errors.ts";
import type { Walker } from "../../diff/walker/run.ts";
import type { ImageWork } from "../../interface/images.ts";
import { describeSubvolume, request, struct } from "../../storage/btrfs.ts";
import type { Pool } from "../../storage/pool.ts";
import { RECIPES } from "../recipes/index.ts";
import type { Image, Images } from "../store.ts";
import { badImage } from "./errors.ts";
import type { Layout } from "./layout.ts";
import { unpackLayers } from "./umoci.ts";

export interface Site {
  pool: Pool;
  images: Images;
  walker: Walker;
}

export interface Intake {
  source: string;
  maxSize: number;
  /** Fills the staging directory. */
  fetch(stage: string): Promise<Layout & { name: string }>;
}

/** btrfs reserves far more for metadata than it goes on to use. */
const QUOTA_SLACK = 32 * MiB;

async function limitSubvolume(path: string, bytes: number): Promise<void> {
  const maxReferenced = 1;
  await request(path, "limitGroup", struct(48, (await describeSubvolume(path)).id, maxReferenced, bytes));
}

export function refuseRecipeName(name: string | undefined): void {
  if (name === undefined || !Object.hasOwn(RECIPES, name)) return;
  throw new BerthError("invalid_argument", `${name} is the name of one of Berth's own images`, {
    hint: `give this one another name; \`berth image build ${name}\` makes that one`,
    field: "name",
  });
}

export async function takeIn({ pool, images, walker }: Site, intake: Intake, work: ImageWork): Promise<Image> {
  const { signal, onProgress } = work;
  // The stage may hold an archive, its contents and its layers, while the image is a fourth copy.
  const room = Math.floor((await pool.space()).room / 4);
  const maxBytes = Math.min(intake.maxSize, room);
  const tooLarge = (): BerthError =>
    room < intake.maxSize
      ? new BerthError("disk_full", `the pool has room to unpack only ${formatSize(room)}, and the image is larger`, {
          hint: "`berth df` shows where the space is; unpacking needs up to four times the image's size",
        })
      : new BerthError("too_large", `the image unpacks to more than ${formatSize(maxBytes)}`, {
          hint: "if that is as it should be, raise --max-size",
          field: "maxSize",
        });

  try {
    await using stage = await images.draft();
    await limitSubvolume(stage.path, 3 * maxBytes + QUOTA_SLACK);
    await mkdir(join(stage.path, "blobs"));
    const { name, variables, notes } = await intake.fetch(stage.path);
    refuseRecipeName(name);
    return await images.add({
      name,
      source: intake.source,
      async fill(root) {
        await limitSubvolume(root, maxBytes + QUOTA_SLACK);
        onProgress("unpacking");
        await unpackLayers({ layout: stage.path, root, signal });
        onProgress("checking");
        const input = (async function* () {
          yield Buffer.from(JSON.stringify(variables));
        })();
        const bytes = Number(await text(walker({ job: "vet", directory: root }, { input, signal })));
        if (bytes > maxBytes) throw tooLarge();
        for (const note of notes) onProgress(note);
        onProgress("computing its digest");
      },
    });
  } catch (error) {
    if (/disk quota exceeded|no space left on device|EDQUOT|system error -122/i.test(messageOf(error)))
      throw tooLarge();
    throw isErrno(error, "ENAMETOOLONG") ? badImage("a path in it is too long") : error;
  }
}
