import type { Image } from "../../contract/api/storage.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import type { HostImage } from "../../host/interface/images.ts";
import type { Caller } from "../access/caller.ts";
import type { Core } from "../core.ts";
import { cursorOf, mapPage, toPage } from "../pages.ts";
import { allUnrecorded } from "./leftovers.ts";

/** Held while an image is judged unused and removed. */
export const IMAGE_TURN = "images:removal";

export function presentImage({ name, digest, bytes, createdAt, source = "built", imported }: HostImage): Image {
  return { name, digest, bytes, createdAt, source: imported ? "export" : source };
}

/** The host's own images, and the imported ones on which this project's machines or snapshots stand. */
export async function imagesOf(core: Core, projectId: string): Promise<Image[]> {
  const used = (table: "machines" | "snapshots") =>
    core.db.selectFrom(table).select("imageDigest").where("projectId", "=", projectId);
  const own = new Set((await used("machines").union(used("snapshots")).execute()).map((row) => row.imageDigest));
  return (await core.host.images.list()).filter((image) => !image.imported || own.has(image.digest)).map(presentImage);
}

export async function listImages(core: Core, caller: Caller, query: PageQuery): Promise<Page<Image>> {
  const numbered = (await imagesOf(core, caller.projectId)).map((image, index) => ({ image, seq: index + 1 }));
  return mapPage(toPage(numbered.slice(cursorOf(query)), query), ({ image }) => image);
}

/** Images that their name no longer means, and on which no machine or snapshot stands. */
export async function unusedImages(core: Core): Promise<HostImage[]> {
  const images = await core.host.images.list();
  const wanted = new Set(
    images
      .filter((image) => image === images.find(({ name, imported }) => !imported && name === image.name))
      .map((image) => image.digest),
  );
  wanted.add(core.host.images.hostsOwn);
  for (const held of await allUnrecorded(core)) wanted.add(held);
  for (const table of ["machines", "snapshots"] as const) {
    for (const { imageDigest } of await core.db.selectFrom(table).select("imageDigest").distinct().execute())
      wanted.add(imageDigest);
  }
  return images.filter(({ digest }) => !wanted.has(digest));
}

export function removeImageIfUnused(core: Core, digest: string): Promise<void> {
  return core.turns.take(IMAGE_TURN, async () => {
    if ((await unusedImages(core)).some((image) => image.digest === digest)) await core.host.images.remove(digest);
  });
}
