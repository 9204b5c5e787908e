import type { Image } from "../../contract/api/storage.ts";
import type { Page, PageQuery } from "../../contract/api/values.ts";
import type { Core } from "../core.ts";
import { cursorOf, mapPage, toPage } from "../pages.ts";

/** Images belong to the host, so every project sees them. */
export async function listImages(core: Core, query: PageQuery): Promise<Page<Image>> {
  const numbered = (await core.host.images.list()).map((image, index) => ({ image, seq: index + 1 }));
  return mapPage(toPage(numbered.slice(cursorOf(query)), query), ({ image }) => image);
}

/** Images that their name no longer means, and on which no machine or snapshot stands. */
export async function unusedImages(core: Core): Promise<Image[]> {
  const images = await core.host.images.list();
  const wanted = new Set(
    images.filter((image) => image === images.find(({ name }) => name === image.name)).map((image) => image.digest),
  );
  for (const table of ["machines", "snapshots"] as const) {
    for (const { imageDigest } of await core.db.selectFrom(table).select("imageDigest").distinct().execute())
      wanted.add(imageDigest);
  }
  return images.filter(({ digest }) => !wanted.has(digest) && !core.unrecorded.has(digest));
}

export async function removeImageIfUnused(core: Core, digest: string): Promise<void> {
  if ((await unusedImages(core)).some((image) => image.digest === digest)) await core.host.images.remove(digest);
}
