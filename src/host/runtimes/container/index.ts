// The container tier: runc, in a user namespace of the machine's own.
import { connect } from "node:net";
import { join } from "node:path";
import { MiB } from "../../../contract/units.ts";
import { allEnded } from "../../../lib/waiting.ts";
import { GUEST_INIT } from "../../guest/tools.ts";
import { listenForChild } from "../../linux/listening-socket.ts";
import { createMachineNamespaces } from "../../linux/namespaces.ts";
import type { Site } from "../../machines/site.ts";
import type { BootPlace, Instance, Launch, Runtime } from "../runtime.ts";
import { stageRoot } from "./root.ts";
import { runContainer } from "./runc.ts";
import { showCores, showMemory, sizeViewBinds } from "./size-view.ts";

const agentSocket = (directory: string): string => join(directory, "agent.sock");

async function launch(site: Site, { spec, directory, cgroup, idBase, cores, disk, image, tools, mounts }: Launch) {
  const { machineId, limits } = spec;
  await using held = new AsyncDisposableStack();
  const [namespaces, staged] = await allEnded([
    createMachineNamespaces(idBase).then((made) => held.use(made)),
    stageRoot({ stage: join(directory, "stage"), image, disk, tools, mounts, idBase }).then((made) => held.use(made)),
    cgroup.delegate(idBase),
    showCores(directory, cores),
    showMemory(directory, limits.memory, { total: 0, cache: 0, shared: 0, dirty: 0 }),
  ]);

  // Made here and inherited, so the host never opens a path that the guest could replace.
  const listener = held.use(listenForChild(agentSocket(directory)));
  await allEnded([
    site.network.attach({ machineId, namespacePath: namespaces.path("net"), policy: spec.policy }),
    runContainer({
      directory,
      agentSocket: listener.fd,
      plan: {
        hostname: spec.hostname,
        init: GUEST_INIT,
        root: staged.root,
        binds: [...staged.binds, ...sizeViewBinds(directory)],
        idBase,
        userNamespace: namespaces.path("user"),
        networkNamespace: namespaces.path("net"),
        cgroupPath: cgroup.guestPath,
        memory: limits.memory,
      },
    }),
  ]);
}

function instanceAt({ directory, cgroup }: BootPlace): Instance {
  let shownMemory = 0;
  async function show(limit: number): Promise<void> {
    const use = await cgroup.memory();
    await showMemory(directory, limit, use);
    shownMemory = use.total;
  }
  return {
    connect: () => connect(agentSocket(directory)),
    async resize({ memory }, cores) {
      await Promise.all([showCores(directory, cores), show(memory)]);
    },
    async refresh({ memory }) {
      if (Math.abs((await cgroup.memoryTotal()) - shownMemory) >= MiB) await show(memory);
    },
  };
}

export const container: Runtime = { installed: async () => ({ version: "runc" }), launch, instanceAt };
