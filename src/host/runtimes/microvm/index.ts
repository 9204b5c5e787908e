// The microVM tier: a kernel of the machine's own, in QEMU. docs/microvm.md says how it is put together.
import { MiB } from "../../../contract/units.ts";
import type { Runtime } from "../runtime.ts";
import { acceleratorOf, readInstallation } from "./installation.ts";
import { instanceAt } from "./instance.ts";
import { launch, ramFor } from "./launch.ts";
import { TRANSLATION_CACHE } from "./qemu.ts";

const QEMU_ITSELF = { memory: TRANSLATION_CACHE + 192 * MiB, threads: 512 };

export const microvm: Runtime = {
  async installed(home) {
    const found = await readInstallation(home);
    return found && { version: `Linux ${found.kernel} under ${acceleratorOf(found)}` };
  },
  // The guest's kernel holds it to its limits. These are for one that does not: enough to write the whole disk anew
  // over what snapshots hold, and to save the memory.
  allowance: ({ cpus, memory, disk }) => ({
    cpus,
    memory: ramFor(memory) + QEMU_ITSELF.memory,
    disk: 2 * (disk + ramFor(memory)),
    pids: QEMU_ITSELF.threads,
  }),
  launch,
  launchesAlone: true,
  instanceAt,
};
