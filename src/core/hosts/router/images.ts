import type { Host } from "../../../host/interface/host.ts";
import type { HostImage, HostImages } from "../../../host/interface/images.ts";
import type { HostFacts } from "../../../store/tables/hosts.ts";
import type { FleetCore } from "../fleet.ts";
import { readFacts } from "../holdings.ts";
import { surveyImages } from "../images.ts";
import { allHosts, factsOf, hasImage, linkTo } from "../where.ts";
import { anyHost, noHosts } from "./hosts.ts";

export function someFacts(core: FleetCore): HostFacts {
  const row = core.fleet.hosts.values().find((host) => host.row.facts)?.row;
  const facts = row && factsOf(row);
  if (!facts) throw noHosts();
  return facts;
}

export function routeImages(core: FleetCore): HostImages {
  const present = async () => (await allHosts(core.db)).filter((row) => row.lostAt === null);

  const list = async (): Promise<HostImage[]> => (await surveyImages(core.db)).list();

  async function add(work: (host: Host) => Promise<HostImage>): Promise<HostImage> {
    const { row, link } = anyHost(core, "diskRoom");
    const image = await work(link);
    await readFacts(core, row.name, link);
    return image;
  }

  return {
    get defaultName() {
      return someFacts(core).defaultImage;
    },
    get hostsOwn() {
      return someFacts(core).ownImage;
    },
    list,
    async find(wanted) {
      const images = (await list()).filter((image) => !image.imported);
      const isDigest = /^[0-9a-f]{12,64}$/.test(wanted);
      return images.find(({ name, digest }) => (isDigest ? digest.startsWith(wanted) : name === wanted));
    },
    build: (request, work) => add((host) => host.images.build(request, work)),
    pull: (request, work) => add((host) => host.images.pull(request, work)),
    import: (request, work) => add((host) => host.images.import(request, work)),
    async remove(digest, name) {
      const isLast = !(await list()).some((image) => image.digest === digest && image.name !== (name ?? image.name));
      for (const row of await present()) {
        const facts = factsOf(row);
        const isOwn = facts?.ownImage === digest && (name ?? facts.defaultImage) === facts.defaultImage;
        const named = facts?.images.some((image) => image.digest === digest && image.name === name && !image.imported);
        // A copy that was fetched stays for as long as the image has a name.
        if (!hasImage(row, digest) || isOwn || !(isLast || named)) continue;
        const link = linkTo(core, row);
        await link.images.remove(digest, isLast && facts?.ownImage !== digest ? undefined : name);
        await readFacts(core, row.name, link);
      }
      await core.db
        .deleteFrom("imageNames")
        .where((where) => where.and({ digest, ...(name !== undefined && { name }) }))
        .execute();
    },
  };
}
