import type { NewMachine } from "./machines.ts";
import type { ServiceDefinition } from "./services.ts";
import type { CallOptions, Duration, Timestamp } from "./values.ts";

/** A file or a directory of this computer's, or a file's text. Give one of `source` and `content`. */
export interface RecipeFile {
  source?: string;
  content?: string;
  /** Where it goes. A relative path starts at the user's home. By default, the same relative path as `source`. */
  path?: string;
  /** Of a single file, in octal: `"755"`. By default, its source's. */
  mode?: string;
  /** Who owns it. By default, root. */
  user?: string;
  /** To leave out of a directory, with `*` wildcards: a name at any depth, or a path from the top if it holds a slash. */
  exclude?: string[];
}

/** Give one of `run` and `files`. */
export interface SetupStep {
  run?: string;
  cwd?: string;
  user?: string;
  /** For this command alone. */
  env?: Record<string, string>;
  /** Copied at this point, so that editing them redoes no earlier command. */
  files?: (string | RecipeFile)[];
}

/** What berth.yaml holds. The steps come in this order: `packages`, `repo`, `files`, `setup`. */
export interface Recipe extends Omit<NewMachine, "name" | "from" | "environment" | "ephemeral" | "task" | "services"> {
  name: string;
  /** Such as `git`, `apt:build-essential`, `pip:requests` or `npm:typescript`. */
  packages?: string[];
  files?: (string | RecipeFile)[];
  setup?: (string | SetupStep)[];
  /** `run` is the command line that starts one. */
  services?: Record<string, ServiceDefinition & { run?: string }>;
  /** Start the services last, and keep memory too: machines begin with them up. */
  live?: boolean;
  /** How long one step may run. By default, an hour. */
  stepTimeout?: Duration;
}

export interface Environment {
  id: string;
  name: string;
  image: string;
  imageDigest: string;
  /** What its machines start from. */
  snapshotId: string;
  repo: string | null;
  /** Of `repo`. It stays until a build is told to refresh it. */
  commit: string | null;
  /** What its machines are created with. */
  settings: Record<string, unknown>;
  /** How many follow its network rules. */
  machines: number;
  createdAt: Timestamp;
  builtAt: Timestamp;
}

export interface BuiltStep {
  title: string;
  /** It was there before this build began. */
  cached: boolean;
}

/** `output` is what the step's command prints, so do not trust it. */
export type BuildEvent = ({ type: "step"; number: number; of: number } & BuiltStep) | { type: "output"; text: string };

export interface BuildOptions extends CallOptions {
  /** Look up the repository's ref again. If it has not moved, no step runs. */
  refresh?: boolean;
  /** Refresh, and run every step again. */
  noCache?: boolean;
  /** Where a relative `source` starts. By default, the working directory. */
  directory?: string;
  /** Refuse a `source` outside this directory. Give it for a recipe that somebody else wrote. */
  within?: string;
  /** Told of each step and each piece of output once, also across dropped connections. */
  onEvent?: (event: BuildEvent) => void;
  /** Cancels the build. The steps that were finished stay cached. */
  signal?: AbortSignal;
}
