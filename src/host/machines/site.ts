import type { Logger } from "pino";
import type { Home } from "../../lib/home.ts";
import type { Images } from "../images/store.ts";
import type { CgroupLayout } from "../linux/cgroups.ts";
import type { Network } from "../network/index.ts";
import type { Programs } from "../observer/programs.ts";
import type { Pool } from "../storage/pool.ts";
import type { Mounts } from "../volumes/index.ts";

/** The parts of a host that its machines stand on. */
export interface Site {
  home: Home;
  log: Logger;
  pool: Pool;
  images: Images;
  network: Network;
  mounts: Mounts;
  programs: Programs;
  cgroups: CgroupLayout;
  /** The directory of the guest agent and its tools. */
  tools: string;
}
