import type { Generated } from "kysely";
import type { Denial } from "../../contract/api/network.ts";
import type { NetworkMode, WriteMode, WriteRule } from "../../contract/network/policy.ts";
import type { Json } from "../json.ts";
import type { ObjectTable } from "../tables.ts";

/** A machine without a row is closed, and nobody has chosen that. Snapshots hold none of this. */
interface NetworkTable {
  machineId: string;
  mode: NetworkMode;
  /** Null while `mode` is only what a first rule implied. */
  chosenMode: NetworkMode | null;
  allow: Json<string[]>;
  deny: Json<string[]>;
  writes: WriteMode | null;
  writeRules: Json<WriteRule[]>;
}

interface SecretTable extends ObjectTable {
  projectId: string;
  name: string;
  hosts: Json<string[]>;
  placeholder: string;
  /** Opens only with this row's id and hosts. */
  sealed: string;
  /** Tells which vault key sealed it. */
  keyId: string;
  updatedAt: number;
}

interface GrantTable {
  machineId: string;
  variable: string;
  secretId: string;
}

interface DenialTable extends Omit<Denial, "at"> {
  seq: Generated<number>;
  machineId: string;
  at: number;
}

export interface NetworkTables {
  networks: NetworkTable;
  secrets: SecretTable;
  grants: GrantTable;
  denials: DenialTable;
}
