import type { PackageReport } from "../../contract/api/packages.ts";
import type { RebuildReport } from "../../contract/api/rebuild.ts";
import type { Json } from "../json.ts";

export interface PackagesColumn {
  /** How its manifest was last applied, and in which boot. */
  packages: Json<PackageReport & { generation: number }> | null;
}

export interface RebuildTables {
  /** The latest of each machine. */
  rebuilds: { machineId: string; requestId: string | null; report: Json<RebuildReport> };
}
