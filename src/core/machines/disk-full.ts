import { formatSize, MiB } from "../../contract/units.ts";
import { fromJson } from "../../store/json.ts";
import type { Core } from "../core.ts";
import { measured } from "../snapshots/rows.ts";
import type { MachineRow } from "./rows.ts";

const LOOKED_AT = 100;
const NAMED = 5;

/** The ways out for a machine at its disk limit. Deleted files still count while a snapshot holds them, so those are named. */
export async function diskFullAdvice(core: Core, machine: MachineRow): Promise<string> {
  const rows = await core.db
    .selectFrom("snapshots")
    .selectAll()
    .where("machineId", "=", machine.id)
    .where("dropped", "=", 0)
    .orderBy("seq", "desc")
    .limit(LOOKED_AT)
    .execute();
  const holders = (await measured(core, rows))
    .filter((row) => row.bytes >= MiB)
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, NAMED)
    .map((row) => `${row.name ? `${machine.name}@${row.name}` : row.id} (${formatSize(row.bytes)})`);
  const snapshots = holders.length > 0 ? ` and the snapshots that hold them: ${holders.join(", ")}` : "";
  const limit = formatSize(fromJson(machine.settings).disk);
  return `the machine is at its limit of ${limit}; raise it with \`berth update ${machine.name} --disk SIZE\`, or delete files${snapshots}`;
}
