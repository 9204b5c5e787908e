// A command's time in one machine while another takes all that it may of something, beside its time a moment before.
import { strictEqual } from "node:assert";
import { rm } from "node:fs/promises";
import { eventually } from "../src/lib/waiting.ts";
import { createNames } from "../test/gateway/world/names.ts";
import { PORTS, startUpstreams } from "../test/gateway/world/upstreams.ts";
import { scratchDirectory } from "../test/harness/scratch.ts";
import { startServer } from "../test/harness/server.ts";
import { LOADS, reportOf, SMALL } from "../test/machines/loads.ts";
import { type Measure, sample, timed } from "./samples.ts";

const SAMPLES = 200;

export async function* neighbours(): AsyncGenerator<Measure> {
  await using held = new AsyncDisposableStack();
  const directory = held.adopt(await scratchDirectory("neighbours"), (path) => rm(path, { recursive: true }));
  const names = await createNames(directory);
  const upstreams = held.adopt(await startUpstreams({ directory, names, gitPassword: "" }), (each) => each.close());
  const config = { allowPrivate: [`${upstreams.address}/32`] };
  const { berth } = held.use(await startServer({ config, env: { NO_PROXY: "*", no_proxy: "*" } }));
  const host = `api.${names.domain}`;
  const neighbour = await berth.machines.create();
  await neighbour.exec("systemctl is-system-running --wait");
  const measure = () =>
    sample(SAMPLES, () => timed(async () => strictEqual((await neighbour.exec(["true"])).exitCode, 0)), 20);

  for (const [what, load] of Object.entries({
    "forks without end": LOADS.forks,
    "eats memory": LOADS.memory,
    "fills its disk": LOADS.disk,
    "floods its output": LOADS.output,
    "holds all its connections": LOADS.connections(host, PORTS.greeter),
  })) {
    const greedy = await berth.machines.create({ ...SMALL, allow: [`${host}:${PORTS.greeter}`] });
    await greedy.exec("systemctl is-system-running --wait");
    const peer = { name: "Before", samples: await measure() };
    await greedy.commands.start(load);
    strictEqual(await eventually(async () => (await reportOf(greedy)) !== "", 60_000), true);
    yield { name: `Run \`true\` beside a machine that ${what}`, unit: "ms", berth: await measure(), peer };
    await greedy.delete();
  }
}
