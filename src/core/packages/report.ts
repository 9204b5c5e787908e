import type { PackageReport } from "../../contract/api/packages.ts";
import { fromJson } from "../../store/json.ts";
import type { Row } from "../../store/tables.ts";

/** A machine that is not started shows how its last boot went. */
export function packageReport(row: Row<"machines">): PackageReport {
  const stored = row.packages && fromJson(row.packages);
  const started = row.state === "running" || row.state === "asleep" || row.state === "starting";
  if (!stored || (started && stored.generation !== row.generation))
    return { state: started ? "checking" : "none", commandId: null, problems: [] };
  const { state, commandId, problems } = stored;
  return { state, commandId, problems };
}

export const isPending = ({ state }: PackageReport): boolean => state === "checking" || state === "installing";
