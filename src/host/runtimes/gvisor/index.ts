// The gVisor tier: the container tier's disk and network, under a kernel that runs in user space.
import { symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { MiB } from "../../../contract/units.ts";
import { allEnded } from "../../../lib/waiting.ts";
import { createMachineNamespaces } from "../../linux/namespaces.ts";
import type { Site } from "../../machines/site.ts";
import { stageRoot } from "../container/root.ts";
import { showMemory } from "../container/size-view.ts";
import type { BootPlace, Instance, Launch, Runtime } from "../runtime.ts";
import { checkpoints } from "./checkpoints.ts";
import { findRunsc } from "./install.ts";
import { connectLine, makeLine } from "./line.ts";
import { kernelCpuSeconds, startSandbox } from "./runsc.ts";
import { sandboxSpec } from "./spec.ts";

async function launch(site: Site, plan: Launch): Promise<void> {
  const { spec, directory, cgroup, idBase, saved, signal } = plan;
  const { machineId, hostname, policy } = spec;
  const { memory } = spec.limits;
  await using held = new AsyncDisposableStack();
  const [networkNamespace, staged, line] = await allEnded([
    createMachineNamespaces(idBase).then(async (made) => {
      const namespacePath = held.use(made).path("net");
      // First, as runsc takes over the addresses and routes that it finds.
      await site.network.attach({ machineId, namespacePath, policy });
      return namespacePath;
    }),
    stageRoot({ ...plan, stage: join(directory, "stage") }).then((made) => held.use(made)),
    makeLine(directory).then((made) => held.use(made)),
    showMemory(directory, memory, { total: 0, cache: 0, shared: 0, dirty: 0 }),
    findRunsc(site.home).then((found) => found && symlink(found.program, join(directory, "runsc"))),
  ]);
  const config = sandboxSpec({ hostname, staged, idBase, networkNamespace, memory });
  await writeFile(join(directory, "config.json"), JSON.stringify(config), { mode: 0o600 });
  const { unified, roots } = site.cgroups;
  const cgroups = [...new Set([unified, ...Object.values(roots)])].map((root) => join(root, cgroup.guestPath));
  await startSandbox({ directory, cgroups, line, saved, signal });
}

function instanceAt({ directory }: BootPlace): Instance {
  let line: Duplex | undefined;
  return {
    connect: () => (line = connectLine(directory)),
    settings: ({ memory, pids }) => ({ systemd: false, limits: { memory, pids } }),
    oomKills: (agent) => agent.memoryKills(),
    ownCpuSeconds: () => kernelCpuSeconds(directory),
    live: checkpoints(directory, () => line),
  };
}

export const gvisor: Runtime = {
  installed: findRunsc,
  // At the cgroup's limits the whole sandbox dies, so the agent holds the guest to its own, and these leave it room to act.
  // Each of the guest's processes takes up to three of the host's.
  allowance: (limits) => ({
    ...limits,
    memory: limits.memory + 384 * MiB,
    pids: Math.min(limits.pids * 4 + 512, 4_000_000),
  }),
  launch,
  launchesAlone: true,
  instanceAt,
};
