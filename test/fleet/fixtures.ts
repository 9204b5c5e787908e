// One trial fleet for a whole file, and what the kernel says of it.
import { once } from "node:events";
import { readFile, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { Berth } from "@berth/sdk";
import { test as base, expect } from "vitest";
import type { TrialHost } from "../../deploy/trial/cluster.ts";
import { type Fleet, portOf, startFleet } from "../../deploy/trial/fleet.ts";
import { findCgroupLayout } from "../../src/host/linux/cgroups.ts";
import { run } from "../../src/lib/programs.ts";
import { unless } from "../../src/lib/system-errors.ts";
import { scratchDirectory } from "../harness/scratch.ts";
import { fillSmallImage } from "../operations/small-home.ts";
import { UPSTREAM } from "./upstream.ts";

/** For `expect.poll`. It covers a lease and Nomad's own back-offs on a busy host, and promises no speed. */
export const PATIENCE = { timeout: 120_000, interval: 250 };

export interface TestFleet extends Fleet {
  /** The load balancer. */
  url: string;
  berth: Berth;
}

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

/** For machines that are uploaded, since their image goes along and the base image takes a minute. */
export const SMALL = "small";

async function importSmallImage(berth: Berth): Promise<void> {
  const directory = await scratchDirectory("image");
  await using _directory = { [Symbol.asyncDispose]: () => rm(directory, { recursive: true }) };
  await fillSmallImage(join(directory, "root"));
  await run("tar", ["-cf", "image.tar", "-C", "root", "."], { cwd: directory });
  await berth.images.import(await readFile(join(directory, "image.tar")), { name: SMALL });
}

export const test = base.extend<{ wholeFleet: TestFleet; fleet: TestFleet; berth: Berth }>({
  wholeFleet: [
    // oxlint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const listeners = { api: await listen(), ssh: await listen() };
      await using fleet = await startFleet({
        directory: await scratchDirectory("fleet"),
        listeners,
        config: { allowPrivate: [`${UPSTREAM.host}/32`] },
        // As short as a busy host can keep, since two tests wait for it to lapse.
        env: { BERTH_FLEET_LEASE: "12s" },
      });
      const url = `http://127.0.0.1:${portOf(listeners.api)}`;
      const berth = new Berth({ url, apiKey: fleet.adminKey });
      await importSmallImage(berth);
      await use(Object.assign(fleet, { url, berth }));
    },
    { scope: "file" },
  ],
  /** Each test finds it whole and empty, and a failure prints what the servers and hosts logged meanwhile. */
  async fleet({ wholeFleet: fleet, task }, use) {
    await fleet.ready();
    for (const { name } of fleet.hosts) await fleet.berth.hosts.undrain(name);
    const before = await fleet.logs();
    await use(fleet);
    const logged = Object.entries(await fleet.logs()).map(([file, text]) => [file, text.slice(before[file]?.length)]);
    if (task.result?.state === "fail")
      for (const [file, text] of logged) console.error(`== ${file}\n${text?.slice(-6000)}`);
    await fleet.nomadServer.powerOn();
    for (const host of fleet.hosts) await Promise.all([host.mend(), host.powerOn()]);
    await Promise.all((await fleet.berth.machines.list().toArray()).map((machine) => machine.delete()));
    // A server that loses PostgreSQL exits as it should, with the code `unavailable`.
    const faults = /^.*("level":"fatal"(?!.*"code":"unavailable")|unhandled rejection).*$/gm;
    expect(logged.flatMap(([, text]) => text?.match(faults) ?? [])).toEqual([]);
  },
  berth: ({ fleet }, use) => use(fleet.berth),
});

async function cgroupFile(host: TrialHost, path: string): Promise<string> {
  const { unified } = await findCgroupLayout();
  return (await unless(["ENOENT", "ENODEV"], readFile(join(unified, host.group, path), "utf8"))) ?? "";
}

/** The hosts on which a machine has processes, whatever the servers report. */
export async function trueHosts(
  { hosts }: Fleet,
  { id }: { id: string },
): Promise<Record<string, "running" | "frozen">> {
  const found: Record<string, "running" | "frozen"> = {};
  for (const host of hosts) {
    const read = (file: string) => cgroupFile(host, `berth-${host.home.tag}/${id}/${file}`);
    // Not `frozen` in its events, which turns 0 while killed processes leave the kernel.
    const frozen = (await read("cgroup.freeze")).trim() === "1";
    if ((await read("cgroup.events")).includes("populated 1")) found[host.name] = frozen ? "frozen" : "running";
  }
  return found;
}

export const gatewayPid = (host: TrialHost) => cgroupFile(host, `berth-${host.home.tag}-gateway/cgroup.procs`);

/** The machine's host, and the other. */
export function hostsOf({ hosts }: Fleet, name: string | null): [TrialHost, TrialHost] {
  const [own, other] = [hosts.find((host) => host.name === name), hosts.find((host) => host.name !== name)];
  if (!own || !other) throw new Error(`there is no host ${name}`);
  return [own, other];
}

interface Allocation {
  ID: string;
  NodeID: string;
  NodeName: string;
  TaskStates: Record<string, { State: string; Restarts: number }>;
}

/** Those of a job that Nomad wants to run. */
export async function allocations({ nomad }: Fleet, job: string): Promise<Allocation[]> {
  const all: (Allocation & { DesiredStatus: string })[] = JSON.parse(await nomad.run(["job", "allocs", "-json", job]));
  return all.filter(({ DesiredStatus }) => DesiredStatus === "run");
}
