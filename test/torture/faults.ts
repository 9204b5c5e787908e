// What goes wrong on purpose, and when it last did.
import { glob, readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { bootPaths } from "../../src/host/machines/boot-record.ts";
import { isErrno, unless } from "../../src/lib/system-errors.ts";
import { createTurns } from "../../src/lib/turns.ts";
import { eventually } from "../../src/lib/waiting.ts";
import type { startRelay } from "../remote/relay.ts";
import { openHog } from "./full-pool.ts";
import type { Model, Subject } from "./model.ts";
import { PATIENCE_MS, type Rig } from "./rig.ts";

export const FAULTS = {
  "kill the server": { weight: 3 },
  "kill an agent": { weight: 4 },
  "fill the pool": { weight: 1 },
  "cut every connection": { weight: 3 },
  "lose an answer": { weight: 5 },
};
export type FaultName = keyof typeof FAULTS;
export type Relay = Awaited<ReturnType<typeof startRelay>>;

/** The pool stays full until this many tries have ended. */
const TRIES_WHILE_FULL = 16;
const GONE = ["ENOENT", "ESRCH", "ENODEV"];

const statusOf = async (pid: number): Promise<string> =>
  (await unless(GONE, readFile(`/proc/${pid}/status`, "utf8"))) ?? "";

/** Only a process in the cgroup of one of this run's machines can be found. */
async function findAgent({ server }: Rig, machineId: string): Promise<number | undefined> {
  const cgroup = join((await findCgroupLayout()).unified, bootPaths(server.home, machineId).cgroup);
  for await (const list of glob(join(cgroup, "**/cgroup.procs"))) {
    // The agent's children bear its name until they exec, and are in groups of their own.
    if (list.includes("/guest/berth/")) continue;
    for (const pid of (await unless(GONE, readFile(list, "utf8")))?.match(/[1-9]\d*/g)?.map(Number) ?? [])
      if ((await statusOf(pid)).startsWith("Name:\tberth-agent\n")) return pid;
  }
  return undefined;
}

/** False if the machine has no agent just now. It resolves once the agent's sockets are closed. */
async function killAgent(rig: Rig, victim: Pick<Subject, "id" | "upsetAt">): Promise<boolean> {
  const pid = await findAgent(rig, victim.id);
  if (pid === undefined) return false;
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if (isErrno(error, "ESRCH")) return false;
    throw error;
  }
  victim.upsetAt = Number.POSITIVE_INFINITY;
  // In a sleeping machine nothing reaps it.
  await eventually(async () => /^$|State:\tZ.*Threads:\t1\n/s.test(await statusOf(pid)), PATIENCE_MS / 2);
  victim.upsetAt = performance.now();
  return true;
}

export async function openFaults(rig: Rig, model: Model, relays: Relay[]) {
  const hog = await openHog(rig);
  const turns = createTurns();
  /** Infinite while it lasts. */
  const until = { serverDown: 0, poolFull: 0 };
  let triesLeft = 0;
  let isOver = false;

  async function during(fault: keyof typeof until, work: () => Promise<void>): Promise<void> {
    until[fault] = Number.POSITIVE_INFINITY;
    await work();
    until[fault] = performance.now();
  }

  const isPoolFull = (): boolean => until.poolFull === Number.POSITIVE_INFINITY;
  const makeRoom = (): Promise<void> =>
    turns.take("pool", async () => {
      if (triesLeft <= 0 && isPoolFull()) await during("poolFull", hog.empty);
    });

  /** The step's own machine if it runs, and otherwise another. */
  async function killAnAgent(first: Subject): Promise<boolean> {
    for (const victim of [first, ...model.machines, { id: hog.id, upsetAt: 0 }])
      if (await killAgent(rig, victim)) return true;
    return false;
  }

  const strikes: Record<FaultName, (target: { subject: Subject; relay: Relay }) => Promise<unknown>> = {
    "kill the server": () => turns.take("server", async () => isOver || during("serverDown", () => rig.server.crash())),
    async "kill an agent"({ subject }) {
      if (!(await eventually(() => killAnAgent(subject), PATIENCE_MS / 2))) throw new Error("no agent is running");
    },
    "fill the pool": () =>
      turns.take("pool", async () => {
        until.poolFull = Number.POSITIVE_INFINITY;
        await hog.fill();
        triesLeft = TRIES_WHILE_FULL;
      }),
    "cut every connection": async () => relays.forEach((relay) => relay.cut()),
    "lose an answer": async ({ relay }) => relay.cut(),
  };

  return {
    until,
    isPoolFull,
    /** Call it as the operation begins. */
    async strike(name: FaultName, afterMs: number, target: { subject: Subject; relay: Relay }): Promise<void> {
      // The relay was made for a server and a host, so this is the way back to the client.
      if (name === "lose an answer") target.relay.swallow("toServer");
      await sleep(afterMs);
      await strikes[name](target);
    },
    async afterTry(): Promise<void> {
      if (--triesLeft === 0) await makeRoom();
    },
    /** Ends the faults that last. */
    relent(): Promise<void> {
      triesLeft = 0;
      return makeRoom();
    },
    /** No server is started after this. */
    async [Symbol.asyncDispose](): Promise<void> {
      isOver = true;
      await turns.take("server", async () => undefined);
    },
  };
}
export type Faults = Awaited<ReturnType<typeof openFaults>>;
