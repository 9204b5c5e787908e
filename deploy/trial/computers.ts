// Stand-ins for a fleet's computers. Each is a cgroup under the fleet's own, so that nothing that it starts is missed.
import { spawn } from "node:child_process";
import { mkdir, open, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cgroupAt, findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { homeAt } from "../../src/lib/home.ts";
import { unless } from "../../src/lib/system-errors.ts";

/** Nomad's four agents, two API servers, two hosts and their gateways. */
const PROCESSES = 10;

export const groupOf = (directory: string): string => `berth-fleet-${homeAt(directory).tag}`;

/** Kills all that is in the group, and removes it. It need not exist. */
export async function destroyGroup(group: string): Promise<void> {
  await cgroupAt(await findCgroupLayout(), group).destroy();
}

export async function makeGroup(group: string): Promise<AsyncDisposable> {
  const layout = await findCgroupLayout();
  await cgroupAt(layout, group).create();
  for (const root of layout.all) await mkdir(join(root, group), { recursive: true });
  // A new v1 cpuset takes no process until it has been given cores.
  if (layout.roots.cpuset !== layout.unified)
    await writeFile(join(layout.roots.cpuset, group, "cgroup.clone_children"), "1");
  // On pure v2 Nomad wants this controller too, besides Berth's.
  if (layout.roots.cpu === layout.unified) {
    for (const path of ["", group])
      await unless("ENOENT", writeFile(join(layout.unified, path, "cgroup.subtree_control"), "+io"));
  }
  // By default all of them together would get the share of one process, and on a busy computer miss their leases.
  const [file, usual] = layout.roots.cpu === layout.unified ? ["cpu.weight", 100] : ["cpu.shares", 1024];
  await writeFile(join(layout.roots.cpu, group, file), String(usual * PROCESSES));
  return { [Symbol.asyncDispose]: () => destroyGroup(group) };
}

export interface ComputerPlan {
  group: string;
  /** The words that put it in its network namespace. */
  enter: string[];
  argv: string[];
  log: string;
}

export interface Computer {
  /** Throws, with the end of its log, if its program has ended by itself. */
  check(): Promise<void>;
  /** As a power cut. */
  kill(): Promise<void>;
}

export async function startComputer({ group, enter, argv, log }: ComputerPlan): Promise<Computer> {
  await using output = await open(log, "a");
  const words = [...enter, join(import.meta.dirname, "enter-group"), "join", group, ...argv];
  // It dies with this process, however that ends, and does not hear the terminal's Ctrl-C.
  const child = spawn("setpriv", ["--pdeathsig", "KILL", ...words], {
    cwd: "/",
    detached: true,
    env: { PATH: process.env.PATH, CHECKPOINT_DISABLE: "1" },
    stdio: ["ignore", output.fd, output.fd],
  });
  let ended: string | undefined;
  const exited = new Promise<void>((resolve) => {
    const note = (why: unknown): void => {
      ended = String(why);
      resolve();
    };
    child.once("error", note).once("exit", (code, signal) => note(signal ?? `exit ${code}`));
  });
  return {
    async check() {
      if (ended) throw new Error(`${argv[0]} ended (${ended}):\n${(await readFile(log, "utf8")).slice(-3000)}`);
    },
    async kill() {
      // It may not have joined its group yet.
      child.kill("SIGKILL");
      await exited;
      await destroyGroup(group);
    },
  };
}
