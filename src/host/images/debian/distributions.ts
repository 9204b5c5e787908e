// What differs between the distributions that the base recipe is applied to.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../../../contract/errors.ts";
import { BUNDLED_KEYS, gatherKeys } from "./keyring.ts";
import { hostMirrors, hostUbuntuMirrors, type Mirrors, sourcesList, ubuntuSources } from "./mirrors.ts";
import { PACKAGES, SUITE } from "./recipe.ts";

export interface Distribution {
  suite: string;
  components: string[];
  packages: string[];
  hostMirrors(): Promise<Mirrors | undefined>;
  sources(mirrors: Mirrors): string;
  /** Fills a new directory with the keys that may sign its archive. */
  gatherKeys(directory: string, source: string): Promise<void>;
}

export const DEBIAN: Distribution = {
  suite: SUITE,
  components: ["main"],
  packages: PACKAGES,
  hostMirrors,
  sources: (mirrors) => sourcesList(mirrors, SUITE),
  gatherKeys: (directory, source) => gatherKeys(directory, { bundled: join(source, BUNDLED_KEYS) }),
};

const UBUNTU_KEYRING = "/usr/share/keyrings/ubuntu-archive-keyring.gpg";
/** Ubuntu's docker.io holds the client. */
const UBUNTU_NAMES: Record<string, string[]> = { "docker-cli": [], "docker-compose": ["docker-compose-v2"] };

export const UBUNTU: Distribution = {
  suite: "noble",
  components: ["main", "universe"],
  packages: PACKAGES.flatMap((name) => UBUNTU_NAMES[name] ?? name),
  hostMirrors: hostUbuntuMirrors,
  sources: (mirrors) => ubuntuSources(mirrors, UBUNTU.suite, UBUNTU.components),
  async gatherKeys(directory) {
    if (existsSync(UBUNTU_KEYRING)) return gatherKeys(directory, { host: UBUNTU_KEYRING });
    throw new BerthError("unsupported", "this host lacks Ubuntu's archive keys, so its packages cannot be verified", {
      hint: `install the package ubuntu-keyring, or copy ${UBUNTU_KEYRING} from an Ubuntu system; or pull an image: berth image pull ubuntu:24.04`,
    });
  },
};
