// What an environment saves: a machine from one, and a build that has nothing to do.
import type { TestServer } from "../test/harness/server.ts";
import { type Measure, sample, timed } from "./samples.ts";
import { firstOutput, timedOnce } from "./starts.ts";

export async function* environments({ berth }: TestServer): AsyncGenerator<Measure> {
  const setup = ["head -c 100MB /dev/urandom | split -b 1MB - /root/part-", "touch one", "touch two"];
  const build = () => berth.environments.build({ name: "bench", setup });
  await build();
  const create = async () => firstOutput(await berth.machines.create({ environment: "bench" }));
  yield {
    name: "Create from an environment of 100 MB, to first output",
    unit: "ms",
    berth: await sample(10, () => timedOnce(create, (machine) => machine.delete())),
  };
  yield { name: "Build of three cached steps", unit: "ms", berth: await sample(10, () => timed(build)) };
  await berth.environments.delete("bench");
}
