// The gVisor tier: starts and commands beside the container tier, and live state.
import type { Machine } from "@berth/sdk";
import { startServer } from "../test/harness/server.ts";
import { type Measure, sample, timed } from "./samples.ts";
import { firstOutput, timedOnce } from "./starts.ts";

export async function* tiers(): AsyncGenerator<Measure> {
  await using server = await startServer({ runtimes: true });
  const create = (isolation: "container" | "gvisor") => server.berth.machines.create({ isolation }).then(firstOutput);
  const [machine, container] = [await create("gvisor"), await create("container")];
  const starts = (isolation: "container" | "gvisor") =>
    sample(5, () =>
      timedOnce(
        () => create(isolation),
        (made) => made.delete(),
      ),
    );
  const repeats = (count: number, script: string) => (on: Machine) =>
    sample(count, () => timed(() => on.exec(["sh", "-c", script])));
  const beside = async (name: string, measure: (on: Machine) => Promise<number[]>): Promise<Measure> => ({
    name: `gVisor: ${name}`,
    unit: "ms",
    berth: await measure(machine),
    peer: { name: "container tier", samples: await measure(container) },
  });

  yield await beside("create, to first output", (on) => starts(on === machine ? "gvisor" : "container"));
  yield await beside("a command", repeats(50, ":"));
  yield await beside(
    "copy and delete Python's library",
    repeats(3, "cp -a /usr/lib/python3* /tmp/ && rm -r /tmp/python3*"),
  );

  for (const megabytes of [0, 256]) {
    const holder = await machine.commands.start([
      "python3",
      "-c",
      `import os, time; held = os.urandom(${megabytes} << 20); print(flush=True); time.sleep(3600)`,
    ]);
    await holder.output().next();
    const fork = async () => Promise.all((await machine.fork({ live: true })).map(firstOutput));
    yield {
      name: `gVisor: live snapshot, with ${megabytes} MiB held`,
      unit: "ms",
      berth: await sample(5, () => timed(() => machine.snapshot({ live: true }))),
    };
    yield {
      name: "gVisor: live fork of that machine, to first output",
      unit: "ms",
      berth: await sample(5, () => timedOnce(fork, (forks) => Promise.all(forks.map((one) => one.delete())))),
    };
    await holder.kill();
  }
}
