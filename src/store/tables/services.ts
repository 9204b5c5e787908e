import type { PreviewAccess } from "../../contract/api/previews.ts";
import type { ServiceDefinition } from "../../contract/api/services.ts";
import type { Json } from "../json.ts";

interface NamedDefinition {
  name: string;
  definition: Json<ServiceDefinition>;
}

/** One way into one port: a link, or the public switch. */
interface PreviewGrantTable {
  /** SHA-256 of the machine, the port, the kind of access and the link's secret. */
  id: string;
  machineId: string;
  port: number;
  access: PreviewAccess;
  /** A private link goes when the key that asked for it does. */
  keyId: string | null;
  expiresAt: number | null;
}

export interface ServiceTables {
  services: NamedDefinition & { machineId: string };
  /** What a machine that is made from the snapshot starts with. */
  snapshotServices: NamedDefinition & { snapshotId: string };
  previewGrants: PreviewGrantTable;
}
