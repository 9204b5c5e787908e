// What thousands of archived machines cost the others, and how soon one of them is back.
import { strictEqual } from "node:assert";
import { join } from "node:path";
import { run } from "../src/lib/programs.ts";
import { ROOT, startServer, type TestServer } from "../test/harness/server.ts";
import { copyArchived } from "./archive-copies.ts";
import { shareOfCore } from "./density.ts";
import type { Docker } from "./docker.ts";
import { type Measure, sample, timed } from "./samples.ts";
import { firstOutput, firstOutputInDocker, timedOnce } from "./starts.ts";

const MACHINES = 5000;
const RESUMED = 20;

/** Each is taken just after a start of the server, so that neither side is warmer. One machine is running. */
async function timesOf(server: TestServer, archived: number): Promise<Record<string, number[]>> {
  const env = { PATH: process.env.PATH, BERTH_HOME: server.home.root };
  const ls = (rows: number, ...flags: string[]): Promise<number[]> =>
    sample(10, () =>
      timed(async () => {
        const printed = await run(join(ROOT, "berth"), ["ls", ...flags], { env });
        strictEqual(printed.trim().split("\n").length - 1, rows);
      }),
    );
  const create = (): Promise<number> =>
    timedOnce(
      () => server.berth.machines.create().then(firstOutput),
      (machine) => machine.delete(),
    );
  return {
    "The server's start": await sample(3, () => server.stop("SIGTERM").then(() => timed(() => server.start())), 0),
    "`berth ls --state running`": await ls(1, "--state", "running"),
    "`berth ls`, which prints them all": await ls(1 + archived),
    "Create, to first output": await sample(15, create, 2),
  };
}

export async function* archived(docker: Docker): AsyncGenerator<Measure> {
  // It keeps no machine ready, which would hide what the making of a disk costs.
  await using server = await startServer({ poolSize: "20G", config: { readyMachines: 0 } });
  const { berth, home } = server;
  await (await berth.machines.create()).exec("systemctl is-system-running --wait");
  await run("sync", []);
  const withNone = await timesOf(server, 0);

  console.error(`==> Making ${MACHINES.toLocaleString("en")} archived machines`);
  const original = await berth.machines.create();
  await original.exec("systemctl is-system-running --wait && echo ok > /root/kept");
  await original.archive();
  // This waits for the last survey of its disk.
  await original.timeline.list().toArray();
  await server.stop("SIGTERM");
  const ids = await copyArchived(home, original.id, MACHINES - 1);
  await run("sync", []);
  await server.start();

  const among = `among ${MACHINES.toLocaleString("en")} archived machines`;
  for (const [name, samples] of Object.entries(await timesOf(server, MACHINES)))
    yield {
      name: `${name}, ${among}`,
      unit: "ms",
      berth: samples,
      peer: { name: "with none", samples: withNone[name] ?? [] },
    };

  // Each is resumed once, and they are spread over the whole set.
  const chosen = ids.filter((_, index) => index % Math.floor(ids.length / (RESUMED + 1)) === 0);
  const resume = (): Promise<number> => {
    const machine = berth.machines.ref(chosen.pop() ?? "");
    return timedOnce(
      async () => strictEqual((await machine.exec(["cat", "/root/kept"])).stdout, "ok\n"),
      () => machine.delete(),
    );
  };
  const inDocker = (): Promise<number> =>
    timedOnce(
      () => firstOutputInDocker(docker),
      (id) => docker.remove(id),
    );
  yield {
    name: `Resume, to first output, ${among}`,
    unit: "ms",
    berth: await sample(RESUMED, resume),
    peer: { name: "Docker's create, start and exec", samples: await sample(10, inDocker) },
  };
  yield {
    name: `The idle server's share of a core, ${among}`,
    unit: "%",
    berth: [await shareOfCore(String(server.pid()), 10)],
  };
}
