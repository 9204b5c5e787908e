// The gVisor and microVM tiers: starts and commands beside the container tier, and live state.
import { strictEqual } from "node:assert";
import type { Berth, Isolation, Machine } from "@berth/sdk";
import { startServer } from "../test/harness/server.ts";
import { type Measure, sample, timed } from "./samples.ts";
import { firstOutput, timedOnce } from "./starts.ts";

const NAMES = { gvisor: "gVisor", microvm: "MicroVM" };

async function* tier(berth: Berth, isolation: keyof typeof NAMES): AsyncGenerator<Measure> {
  const create = (kind: Isolation) => berth.machines.create({ isolation: kind }).then(firstOutput);
  const [machine, container] = [await create(isolation), await create("container")];
  // An emulated machine's figures say nothing of one with KVM.
  const label = NAMES[isolation] + (machine.accelerator ? ` (${machine.accelerator})` : "");
  // Its boot goes on after its first output, and would be measured with all that follows.
  if (isolation === "microvm") await machine.exec("systemctl is-system-running --wait");

  const starts = (like: Machine) =>
    sample(5, () =>
      timedOnce(
        () => create(like.isolation),
        (made) => made.delete(),
      ),
    );
  const repeats = (count: number, script: string) => (on: Machine) =>
    sample(count, () => timed(async () => strictEqual((await on.exec(["sh", "-c", script])).exitCode, 0)));
  const beside = async (name: string, measure: (on: Machine) => Promise<number[]>): Promise<Measure> => ({
    name: `${label}: ${name}`,
    unit: "ms",
    berth: await measure(machine),
    peer: { name: "container tier", samples: await measure(container) },
  });

  yield await beside("create, to first output", starts);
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
    const fork = async () => {
      const forks = await machine.fork({ live: true });
      // One that fell back to its disk would be timed as a live one.
      for (const { reason } of forks) strictEqual(reason, null);
      return await Promise.all(forks.map(firstOutput));
    };
    yield {
      name: `${label}: live snapshot, with ${megabytes} MiB held`,
      unit: "ms",
      // Each is deleted, as saved memory counts against the machine's disk.
      berth: await sample(5, () =>
        timedOnce(
          () => machine.snapshot({ live: true }),
          (snapshot) => berth.snapshots.delete(snapshot.id),
        ),
      ),
    };
    yield {
      name: `${label}: live fork of that machine, to first output`,
      unit: "ms",
      berth: await sample(5, () => timedOnce(fork, (forks) => Promise.all(forks.map((one) => one.delete())))),
    };
    await holder.kill();
  }
  await Promise.all([machine.delete(), container.delete()]);
}

export async function* tiers(): AsyncGenerator<Measure> {
  await using server = await startServer({ runtimes: true });
  yield* tier(server.berth, "gvisor");
  yield* tier(server.berth, "microvm");
}
