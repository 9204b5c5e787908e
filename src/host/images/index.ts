import { join } from "node:path";
import type { Home } from "../../lib/home.ts";
import type { Walker } from "../diff/walker/run.ts";
import type { HostImages } from "../interface/images.ts";
import type { Pool } from "../storage/pool.ts";
import { buildImage } from "./build.ts";
import { importArchive } from "./foreign/archive.ts";
import { pullImage } from "./foreign/pull.ts";
import { RECIPE_DIRECTORY } from "./recipes/files.ts";
import { BASE_IMAGE, type Images } from "./store.ts";

export function hostImages(site: {
  home: Home;
  pool: Pool;
  images: Images;
  walker: Walker;
  /** The directory of the built programs. */
  programs: string;
  hostsOwn: string;
}): HostImages {
  const { home, pool, images, hostsOwn } = site;
  const source = join(site.programs, RECIPE_DIRECTORY);
  return {
    defaultName: BASE_IMAGE,
    hostsOwn,
    list: () => images.list(),
    find: (reference) => images.find(reference),
    build: (request, work) => buildImage({ ...request, ...work, home, pool, source }),
    pull: (request, work) => pullImage(site, request, work),
    import: (request, work) => importArchive(site, request, work),
    async remove(digest, name) {
      await pool.removable();
      await images.remove(digest, name);
    },
  };
}
