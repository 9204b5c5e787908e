import type { BootSpec } from "../../host/interface/machines.ts";
import { fromJson } from "../../store/json.ts";
import type { Core } from "../core.ts";
import { unlessLost } from "../hosts/away.ts";
import { policyOf } from "../network/policy.ts";
import { serviceSpecs } from "../services/definitions.ts";
import { mountSpecs } from "../volumes/mounts.ts";
import { bootOf, type MachineRow } from "./rows.ts";

/** All that the host needs to know to run a machine. */
export async function bootSpec(core: Core, row: MachineRow): Promise<BootSpec> {
  const { cpus, memory, disk, pids } = fromJson(row.settings);
  return {
    ...bootOf(row),
    diskId: row.diskId,
    hostname: row.name,
    isolation: row.isolation,
    imageDigest: row.imageDigest,
    limits: { cpus, memory, disk, pids },
    policy: await policyOf(core, row),
    services: await serviceSpecs(core.db, row),
    mounts: await mountSpecs(core, row),
  };
}

/** Makes a started machine follow what the database says of it now. The caller holds its turn. */
export async function applyToBoot(core: Core, row: MachineRow): Promise<void> {
  // A lost host is told before it gets a lease again.
  const boot = await unlessLost(core.host.machines.status(row.id));
  if (boot?.generation === row.generation) await core.host.machines.apply(await bootSpec(core, row));
}
