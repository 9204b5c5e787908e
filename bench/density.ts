// What many idle machines cost: their memory, the server's processor time, and a command's time among them.
import { strictEqual } from "node:assert";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Machine } from "@berth/sdk";
import type { TestServer } from "../test/harness/server.ts";
import { type Measure, sample, timed } from "./samples.ts";

const MACHINES = 200;
const AT_ONCE = 4;
const TICKS_PER_SECOND = 100;

async function processorSeconds(pid: string): Promise<number> {
  const stat = await readFile(`/proc/${pid}/stat`, "utf8");
  const [user, system] = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 13);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

export async function shareOfCore(pid: string, seconds: number): Promise<number> {
  const before = await processorSeconds(pid);
  await sleep(seconds * 1000);
  return (100 * ((await processorSeconds(pid)) - before)) / seconds;
}

export async function* density({ berth, home }: TestServer): AsyncGenerator<Measure> {
  const machines: Machine[] = [];
  async function add(): Promise<Machine> {
    // Small, or the limits of so many would add up to more than the host admits.
    const machine = await berth.machines.create({ memory: "256M" });
    machines.push(machine);
    strictEqual((await machine.exec("systemctl is-system-running --wait")).stdout, "running\n");
    return machine;
  }
  const first = await add();
  const execs = (): Promise<number[]> =>
    sample(300, () => timed(async () => strictEqual((await first.exec(["true"])).exitCode, 0)), 200);
  const alone = await execs();

  console.error(`==> Starting ${MACHINES} machines`);
  while (machines.length < MACHINES)
    await Promise.all(Array.from({ length: Math.min(AT_ONCE, MACHINES - machines.length) }, add));
  // Until their boots have been surveyed for the timeline.
  await sleep(30_000);

  const server = (await readFile(home.pidFile, "utf8")).trim();
  yield {
    name: `The idle server's share of a core, with ${MACHINES} idle machines`,
    unit: "%",
    berth: await sample(3, () => shareOfCore(server, 10), 0),
  };
  yield {
    name: `Run \`true\` among ${MACHINES} idle machines`,
    unit: "ms",
    berth: await execs(),
    peer: { name: "alone", samples: alone },
  };
  const memory: number[] = [];
  for (const machine of machines.slice(1)) memory.push((await machine.stats()).memory / 1e6);
  yield { name: "Memory of each of those, without cache", unit: "MB", berth: memory };
  while (machines.length > 0) await Promise.all(machines.splice(0, AT_ONCE).map((machine) => machine.delete()));
}
