// What `setup --with NAME` adds. A new part is one more entry.
import { BerthError } from "../../contract/errors.ts";
import { BUNDLED_KEYS } from "../../host/images/debian/keyring.ts";
import { BASE_IMAGE, openImages } from "../../host/images/store.ts";
import { installRunsc } from "../../host/runtimes/gvisor/install.ts";
import type { Pool } from "../../host/storage/pool.ts";
import type { Home } from "../../lib/home.ts";
import { note, step } from "../text/steps.ts";
import { inClone } from "./installation.ts";
import { MICROVM_PART } from "./microvm.ts";

export interface Part {
  /** Each host package, with the programs or files that are needed of it. */
  packages?: Record<string, string[]>;
  /** Recipes to build, unless their images are there. */
  images?: string[];
  /** Anything else. It runs after the images are built, with the home locked, and at every set-up that names the part. */
  bring?(site: { home: Home; pool: Pool }): Promise<void>;
}

const PARTS: Record<string, Part> = {
  gvisor: {
    async bring({ home, pool }) {
      step("Fetching gVisor from Debian");
      const images = openImages(pool.root);
      const baseImage = images.rootOf((await images.find(BASE_IMAGE))?.digest ?? "");
      note(`runsc ${await installRunsc(home, { bundledKeys: inClone(BUNDLED_KEYS), baseImage })}`);
    },
  },
  agents: { images: ["agents"] },
  microvm: MICROVM_PART,
  desktop: { images: ["desktop"] },
};

export function chooseParts(list = ""): Part[] {
  const names = new Set(list.split(",").flatMap((name) => name.trim() || []));
  return [...names].map((name) => {
    const part = Object.hasOwn(PARTS, name) ? PARTS[name] : undefined;
    if (part) return part;
    throw new BerthError("invalid_argument", `--with: there is no optional part ${JSON.stringify(name)}`, {
      hint: `the parts are: ${Object.keys(PARTS).join(", ")}`,
      field: "--with",
    });
  });
}
