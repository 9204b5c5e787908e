import { closedPolicy } from "../../contract/network/policy.ts";
import type { BootSpec } from "../../host/interface/machines.ts";
import { fromJson } from "../../store/json.ts";
import type { Core } from "../core.ts";
import { serviceSpecs } from "../services/definitions.ts";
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
    policy: closedPolicy(row.name),
    services: await serviceSpecs(core.db, row),
  };
}
