// Prints a Markdown table. scripts/bench runs this, in namespaces with no uplink.
import { cpus, release, totalmem } from "node:os";
import { formatSize } from "../src/contract/units.ts";
import { BASE_IMAGE, openImages } from "../src/host/images/store.ts";
import { startServer, type TestServer } from "../test/harness/server.ts";
import { type Docker, startDocker } from "./docker.ts";
import { gateway } from "./gateway.ts";
import { type Measure, TABLE_HEAD, tableRow } from "./samples.ts";
import { snapshots } from "./snapshots.ts";
import { starts } from "./starts.ts";

const SUITES: Record<string, (server: TestServer, docker: Docker) => AsyncIterable<Measure>> = {
  starts,
  snapshots,
  gateway,
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SUITES);
const suites = chosen.map((name) => {
  const suite = SUITES[name];
  if (!suite) throw new Error(`there is no suite "${name}"; there are ${Object.keys(SUITES).join(", ")}`);
  return suite;
});

console.error("==> Starting Berth and Docker, each with a copy of the base image");
// With a pool file of its own, as the set-up makes.
await using server = await startServer({ poolSize: "20G" });
const images = openImages(server.home.pool);
await using docker = await startDocker(images.rootOf((await images.find(BASE_IMAGE))?.digest ?? ""));

console.log(
  `${cpus().length} × ${cpus()[0]?.model}, ${formatSize(totalmem())}, Linux ${release()}; Docker ${docker.version}\n`,
);
console.log(TABLE_HEAD);
for (const suite of suites) for await (const measure of suite(server, docker)) console.log(tableRow(measure));
