// A fleet has one list of images. Their names are kept apart from the hosts, so that they outlast the one that made them.
import type { HostImage } from "../../host/interface/images.ts";
import { fromJson, toJson } from "../../store/json.ts";
import type { Database } from "../../store/store.ts";
import { verifiedUploads } from "../objects/rows.ts";
import { allHosts, factsOf } from "./where.ts";

export async function noteImageNames(db: Database, images: HostImage[]): Promise<void> {
  const known = await db.selectFrom("imageNames").selectAll().execute();
  for (const image of images.filter((each) => !each.imported)) {
    const { name, digest, createdAt } = image;
    const row = known.find((each) => each.name === name && each.digest === digest);
    if (row && fromJson(row.image).createdAt >= createdAt) continue;
    await db
      .insertInto("imageNames")
      .values({ name, digest, image: toJson(image) })
      .onConflict((conflict) => conflict.columns(["name", "digest"]).doUpdateSet({ image: toJson(image) }))
      .execute();
  }
}

/** Reads all that the two questions below need. */
export async function surveyImages(db: Database) {
  const hosts = (await allHosts(db)).filter((row) => row.lostAt === null);
  const copies = hosts.flatMap((row) => factsOf(row)?.images.map((image) => ({ host: row.name, image })) ?? []);
  const holders = Map.groupBy(copies, ({ image }) => image.digest);
  const uploads = await verifiedUploads(db).select("subject").where("kind", "=", "image").execute();
  const uploaded = new Set(uploads.map(({ subject }) => subject));
  const named = (await db.selectFrom("imageNames").select("image").execute())
    .map(({ image }): HostImage => fromJson(image))
    .filter(({ digest }) => holders.has(digest) || uploaded.has(digest))
    .sort((a, b) => b.createdAt.localeCompare(a.createdAt));

  return {
    /** Newest first. What only a lost host has is left out, so that its name means the one before. */
    list(): HostImage[] {
      const nameless = [...holders].filter(([digest]) => !named.some((image) => image.digest === digest));
      return [...named, ...nameless.flatMap(([, [first]]) => (first ? { ...first.image, imported: true } : []))];
    },
    /** The digests that a name means now, and that exist only on this host. */
    soleOn(host: string): string[] {
      const meant = named.filter((image) => image === named.find(({ name }) => name === image.name));
      const isSole = (digest: string) =>
        !uploaded.has(digest) && holders.get(digest)?.every((copy) => copy.host === host);
      return [...new Set(meant.map(({ digest }) => digest))].filter(isSole);
    },
  };
}
