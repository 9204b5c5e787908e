// How soon a machine answers: new, running, asleep and archived.
import { strictEqual } from "node:assert";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Machine } from "@berth/sdk";
import { run } from "../src/lib/programs.ts";
import { updateConfig } from "../src/server/config.ts";
import { ROOT, type TestServer } from "../test/harness/server.ts";
import type { Docker } from "./docker.ts";
import { type Measure, sample, timed } from "./samples.ts";

export async function firstOutput(machine: Machine): Promise<Machine> {
  strictEqual((await machine.exec(["echo", "ok"])).stdout, "ok\n");
  return machine;
}

export async function firstOutputInDocker(docker: Docker, image?: string): Promise<string> {
  const container = await docker.start(image);
  strictEqual(await docker.exec(container, ["echo", "ok"]), "ok\n");
  return container;
}

/** Times `make`, and then removes what it made. */
export async function timedOnce<T>(make: () => Promise<T>, remove: (made: T) => Promise<unknown>): Promise<number> {
  const began = performance.now();
  const made = await make();
  const took = performance.now() - began;
  await remove(made);
  return took;
}

const READY_BY_DEFAULT = 2;
const SETTLE_MS = 100;

/** Starts the server again, with that many machines kept ready. The result waits until they are. */
async function keepReady(server: TestServer, count: number): Promise<() => Promise<void>> {
  await server.stop("SIGTERM");
  await updateConfig(server.home, { readyMachines: count });
  await server.start();
  const isFull = async (): Promise<boolean> =>
    (await (await server.fetch("/metrics")).text()).includes(`\nberth_ready_machines ${count}\n`);
  return async () => {
    do await sleep(SETTLE_MS);
    while (!(await isFull()));
    await sleep(SETTLE_MS);
  };
}

async function* creates(server: TestServer, docker: Docker): AsyncGenerator<Measure> {
  for (const { name, ready, count, runs, warmUp } of [
    {
      name: "Create from the pool of ready machines, to first output",
      ready: READY_BY_DEFAULT,
      count: 1,
      runs: 30,
      warmUp: 10,
    },
    { name: "20 creates at once, to the last first output", ready: READY_BY_DEFAULT, count: 20, runs: 3, warmUp: 1 },
    { name: "Create with the pool off, to first output", ready: 0, count: 1, runs: 20, warmUp: 3 },
  ]) {
    const settle = await keepReady(server, ready);
    const several = <T>(make: () => Promise<T>, remove: (made: T) => Promise<unknown>): Promise<number[]> => {
      const makeAll = (): Promise<T[]> => Promise.all(Array.from({ length: count }, make));
      return sample(
        runs,
        () => settle().then(() => timedOnce(makeAll, (made) => Promise.all(made.map(remove)))),
        warmUp,
      );
    };
    yield {
      name,
      unit: "ms",
      berth: await several(
        () => server.berth.machines.create().then(firstOutput),
        (machine) => machine.delete(),
      ),
      peer: {
        name: "Docker",
        samples: await several(
          () => firstOutputInDocker(docker),
          (id) => docker.remove(id),
        ),
      },
    };
  }
}

export async function* starts(server: TestServer, docker: Docker): AsyncGenerator<Measure> {
  const { berth, home } = server;
  yield* creates(server, docker);

  const [machine, container] = [await berth.machines.create(), await docker.start()];
  await machine.exec("systemctl is-system-running --wait");
  const exec = (): Promise<number> => timed(async () => strictEqual((await machine.exec(["true"])).exitCode, 0));
  yield {
    name: "Run `true` in a running machine",
    unit: "ms",
    berth: await sample(500, exec, 1000),
    peer: { name: "Docker", samples: await sample(50, () => timed(() => docker.exec(container, ["true"])), 5) },
  };

  const program = (name: string, ...args: string[]): Promise<number[]> =>
    sample(20, () => timed(() => run(name, args, { env: { PATH: process.env.PATH, BERTH_HOME: home.root } })));
  yield {
    name: "`berth exec M -- true`, the whole process",
    unit: "ms",
    berth: await program(join(ROOT, "berth"), "exec", machine.name, "--", "true"),
    peer: {
      name: "`docker exec`",
      samples: await program("docker", "-H", `unix://${docker.socket}`, "exec", container, "true"),
    },
  };
  yield {
    name: "Wake from sleep and run `true`",
    unit: "ms",
    berth: await sample(50, () => machine.sleep().then(exec)),
  };
  yield {
    name: "Memory of an idle machine with systemd up, without cache",
    unit: "MB",
    berth: [(await machine.stats()).memory / 1e6],
  };
  yield {
    name: "Resume from the archive and run `true`",
    unit: "ms",
    berth: await sample(10, () => machine.archive().then(exec)),
  };
  await Promise.all([machine.delete(), docker.remove(container)]);
}
