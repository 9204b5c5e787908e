// The hosts of a fleet, as one `Host`. A call about one thing goes to the host that has it, and throws if that is
// away. A list leaves such a host out, so nothing may be removed or restarted for being absent from one.
import type { Host, HostCapacity } from "../../../host/interface/host.ts";
import type { FleetCore } from "../fleet.ts";
import { allHosts, factsOf } from "../where.ts";
import { routeCommands } from "./commands.ts";
import { anyHost, noHosts } from "./hosts.ts";
import { routeImages, someFacts } from "./images.ts";
import { routeMachines } from "./machines.ts";
import { routeNetwork } from "./network.ts";
import { routeObjects } from "./objects.ts";
import { routeObserver } from "./observer.ts";
import { routeReaders } from "./readers.ts";
import { routeStorage } from "./storage.ts";
import { routeVolumes } from "./volumes.ts";

/** The most that any one host offers. Whether there is room now is for placement to say. */
async function capacity(core: FleetCore): Promise<HostCapacity> {
  const rows = (await allHosts(core.db)).filter((row) => row.lostAt === null);
  const all: HostCapacity[] = rows.flatMap((row) => factsOf(row)?.capacity ?? []);
  if (all.length === 0) throw noHosts();
  const most = (what: "cpus" | "memory" | "memoryAvailable" | "diskRoom") => Math.max(...all.map((each) => each[what]));
  return {
    cpus: most("cpus"),
    memory: most("memory"),
    memoryAvailable: most("memoryAvailable"),
    diskRoom: most("diskRoom"),
    diskTrouble: all.some((each) => each.diskTrouble),
    tiers: [...new Set(all.flatMap((each) => each.tiers))],
  };
}

export function createRouter(core: FleetCore): Host {
  return {
    capacity: () => capacity(core),
    get sftpServer() {
      return someFacts(core).sftpServer;
    },
    images: routeImages(core),
    storage: routeStorage(core),
    volumes: routeVolumes(core),
    machines: routeMachines(core),
    commands: routeCommands(core),
    observer: routeObserver(core),
    objects: routeObjects(core),
    network: routeNetwork(core),
    eval: { run: async (job, signal) => anyHost(core, "memoryAvailable").link.eval.run(job, signal) },
    ...routeReaders(core),
  };
}
