// A fleet has one list of images: all that its hosts have. A name means the newest image that has it on any host.
import type { Host } from "../../../host/interface/host.ts";
import type { HostImage, HostImages } from "../../../host/interface/images.ts";
import type { HostFacts } from "../../../store/tables/hosts.ts";
import type { FleetCore } from "../fleet.ts";
import { readFacts } from "../holdings.ts";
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

  async function list(): Promise<HostImage[]> {
    const all = (await present()).flatMap((row) => factsOf(row)?.images ?? []);
    // Of several copies the oldest counts, so that fetching an image does not make it the newest of its name.
    const newestFirst = all.sort((a, b) => b.createdAt.localeCompare(a.createdAt));
    const distinct = new Map(newestFirst.map((image) => [`${image.name} ${image.digest} ${!image.imported}`, image]));
    return newestFirst.filter((image) => image === distinct.get(`${image.name} ${image.digest} ${!image.imported}`));
  }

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
      for (const row of await present()) {
        const facts = factsOf(row);
        const isOwn = facts?.ownImage === digest && (name ?? facts.defaultImage) === facts.defaultImage;
        if (!hasImage(row, digest) || isOwn) continue;
        const link = linkTo(core, row);
        await link.images.remove(digest, name);
        await readFacts(core, row.name, link);
      }
    },
  };
}
