// The computers of a trial fleet, with Nomad on each and no job yet: a hub, and hosts behind its bridge.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { teardown } from "../../src/host/teardown.ts";
import type { Home } from "../../src/lib/home.ts";
import { messageOf } from "../../src/lib/system-errors.ts";
import { type Computer, type ComputerPlan, groupOf, makeGroup, startComputer } from "./computers.ts";
import { makeLink } from "./network.ts";
import { type Nomad, prepareNomad } from "./nomad.ts";

/** It bounds a failure, and promises no speed. */
const PATIENCE_MS = 150_000;

interface Power {
  /** Kills all that runs on it at once. Its disk stays. */
  powerOff(): Promise<void>;
  powerOn(): Promise<void>;
}

export interface TrialHost extends Power {
  name: string;
  address: string;
  home: Home;
  /** The words that run a program in its network namespace. */
  enter: string[];
  /** The cgroup that it takes for the root. */
  group: string;
  /** Its link drops every packet. */
  cut(): Promise<void>;
  mend(): Promise<void>;
}

export interface Cluster extends AsyncDisposable {
  nomad: Nomad;
  nomadServer: Power;
  hosts: TrialHost[];
  /** Tries until `attempt` does not throw. A Nomad agent that has ended, or the signal, stops that at once. */
  until: <T>(what: string, attempt: () => Promise<T>) => Promise<T>;
}

export interface ClusterPlan {
  /** The path of `nomad`. */
  program: string;
  /** Empty, and short: sockets' paths go in it. */
  directory: string;
  /** Each host's, by its name. */
  homes: Record<string, Home>;
  signal?: AbortSignal;
}

/** The bridge must be there. */
export async function startCluster({ program, directory, homes, signal }: ClusterPlan): Promise<Cluster> {
  await using undo = new AsyncDisposableStack();
  const group = groupOf(directory);
  undo.use(await makeGroup(group));
  const nomad = await prepareNomad(program, directory);
  const running = new Map<string, Computer>();

  async function add(name: string, plan: Pick<ComputerPlan, "enter" | "argv">, afterwards?: () => Promise<void>) {
    const whole = { ...plan, group: `${group}/${name}`, log: join(directory, `${name}.log`) };
    const powerOn = async (): Promise<void> => {
      if (!running.has(name)) running.set(name, await startComputer(whole));
    };
    const powerOff = async (): Promise<void> => {
      const computer = running.get(name);
      running.delete(name);
      await computer?.kill();
      await afterwards?.();
    };
    undo.defer(powerOff);
    await powerOn();
    return { group: whole.group, powerOn, powerOff };
  }

  async function until<T>(what: string, attempt: () => Promise<T>): Promise<T> {
    for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(200)) {
      signal?.throwIfAborted();
      for (const computer of running.values()) await computer.check();
      try {
        return await attempt();
      } catch (cause) {
        if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}: ${messageOf(cause)}`, { cause });
      }
    }
  }

  const nomadServer = await add("nomad", { enter: [], argv: await nomad.agent({ name: "nomad", role: "nomad" }) });
  // A client that finds no leader waits 15 seconds or more before it tries again.
  await until("Nomad to elect a leader", () => nomad.bootstrap());
  await add("hub", { enter: [], argv: await nomad.agent({ name: "hub", role: "server" }) });

  const hosts: TrialHost[] = [];
  for (const [name, home] of Object.entries(homes)) {
    await mkdir(join(directory, name));
    const { enter, address, ...link } = undo.use(await makeLink(join(directory, name), hosts.length + 1));
    const argv = await nomad.agent({ name, address, role: "host", home: home.root });
    // The hosts share this computer's /run, which a real one would find empty.
    const power = await add(name, { enter, argv }, () => teardown(home));
    hosts.push({ name, address, enter, home, cut: link.cut, mend: link.mend, ...power });
  }
  return Object.assign(undo.move(), { nomad, nomadServer, hosts, until });
}
