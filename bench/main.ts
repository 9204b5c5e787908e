// Prints a Markdown table. scripts/bench runs this, in namespaces with no uplink.

import { cpus, release, totalmem } from "node:os";
import { formatSize } from "../src/contract/units.ts";
import { BASE_IMAGE, openImages } from "../src/host/images/store.ts";
import { run } from "../src/lib/programs.ts";
import { startServer, type TestServer } from "../test/harness/server.ts";
import { archived } from "./archived.ts";
import { density } from "./density.ts";
import { type Docker, startDocker } from "./docker.ts";
import { environments } from "./environments.ts";
import { evals } from "./eval.ts";
import { files } from "./files.ts";
import { gateway } from "./gateway.ts";
import { neighbours } from "./neighbours.ts";
import { type Measure, TABLE_HEAD, tableRow } from "./samples.ts";
import { snapshots } from "./snapshots.ts";
import { starts } from "./starts.ts";
import { tasks } from "./tasks.ts";
import { tiers } from "./tiers.ts";
import { timelineReads, timelineRecording } from "./timeline.ts";

type Suite = (server: TestServer, docker: () => Promise<Docker>) => Promise<AsyncIterable<Measure>>;

// The first two come first: their upstreams refuse to start beside a network device, and Docker makes a bridge.
const SUITES: Record<string, Suite> = {
  gateway: async (server) => gateway(server),
  neighbours: async () => neighbours(),
  eval: async (server) => evals(server),
  tasks: async (server) => tasks(server),
  starts: async (server, docker) => starts(server, await docker()),
  environments: async (server) => environments(server),
  snapshots: async (server, docker) => snapshots(server, await docker()),
  files: async (server, docker) => files(server, await docker()),
  density: async (server) => density(server),
  archived: async (_, docker) => archived(await docker()),
  tiers: async () => tiers(),
  timeline: async () => timelineReads(),
  recording: async () => timelineRecording(),
};

const chosen = process.argv.slice(2);
const unknown = chosen.find((name) => !(name in SUITES));
if (unknown) throw new Error(`there is no suite "${unknown}"; there are ${Object.keys(SUITES).join(", ")}`);

console.error("==> Starting Berth, with a copy of the base image");
// With a pool file of its own, as the set-up makes.
await using server = await startServer({ poolSize: "20G" });
await using held = new AsyncDisposableStack();
let peer: Docker | undefined;

async function docker(): Promise<Docker> {
  const images = openImages(server.home.pool);
  peer ??= held.use(await startDocker(images.rootOf((await images.find(BASE_IMAGE))?.digest ?? "")));
  // Neither side should be measured while the other's copy of the image is being written out.
  await run("sync", []);
  return peer;
}

console.log(TABLE_HEAD);
for (const [name, suite] of Object.entries(SUITES)) {
  if (chosen.length > 0 && !chosen.includes(name)) continue;
  for await (const measure of await suite(server, docker)) console.log(tableRow(measure));
}
const host = `${cpus().length} × ${cpus()[0]?.model}, ${formatSize(totalmem())}, Linux ${release()}`;
console.log(`\n${host}${peer ? `; Docker ${peer.version}` : ""}`);
