import type { Isolation } from "../../contract/api/machines.ts";
import type { EnvironmentSettings, SentFile } from "../../contract/api/recipes.ts";
import type { Json } from "../json.ts";
import type { ObjectTable } from "../tables.ts";

/** An environment has a row only once it has been built, and the row always describes a build that succeeded. */
interface EnvironmentTable extends ObjectTable {
  projectId: string;
  name: string;
  snapshotId: string;
  /** Its steps, which stay in the cache for as long as it does. */
  stepKeys: Json<string[]>;
  settings: Json<EnvironmentSettings>;
  repo: string | null;
  commit: string | null;
  builtAt: number;
}

/** One step, with all that is needed to make a machine for it. */
export interface Workplace {
  key: string;
  /** For `env rm`, which also frees what an environment's failed and earlier builds left. */
  environment: string | null;
  base: { image: string; imageDigest: string; isolation: Isolation; snapshotId?: string | undefined };
  /** The machine's size and network. They are no part of the key. */
  terms: EnvironmentSettings;
  /** A result from before this time does not count. */
  notBefore: number;
}

/** A build that is under way. The row goes when it ends, is cancelled, or has been without its client for too long. */
interface BuildTable extends ObjectTable {
  projectId: string;
  /** Tells the stream that drives it from an earlier one whose end has not been noticed yet. */
  holder: string;
  heldUntil: number;
  /** The steps that it has come to, which must stay in the cache. */
  stepKeys: Json<string[]>;
  /** The step whose machine it needs. */
  currentKey: string | null;
  commit: string | null;
  /** The upload that it waits for. */
  awaited: Json<{ place: Workplace; file: SentFile }> | null;
}

interface CachedStepTable {
  key: string;
  projectId: string;
  snapshotId: string;
  /** The one whose build used it last. */
  environment: string | null;
  createdAt: number;
  lastUsedAt: number;
}

export interface EnvironmentTables {
  environments: EnvironmentTable;
  builds: BuildTable;
  cachedSteps: CachedStepTable;
}
