// A recipe says how to make a named image. `index.ts` lists them all.

export type ImageFiles = Record<string, { text: string; mode?: number }>;

/** What a recipe is given. No guest has ever written to `root`. */
export interface Build {
  /** Becomes the image. It starts empty, or as a copy of the recipe's `from`. */
  root: string;
  /** An empty directory, deleted afterwards. */
  scratch: string;
  /** Holds `RECIPE_FILES`, at their paths in the repository. */
  source: string;
  /** For programs that run on the host. Its PATH has Node and npm. */
  env: NodeJS.ProcessEnv;
  /** An apt mirror to use in place of the host's. */
  mirror?: string | undefined;
  signal?: AbortSignal | undefined;
  log: (line: string) => void;
  onProgress: (stage: string, detail?: string) => void;
}

export interface Recipe {
  summary: string;
  /** The recipe whose image this one adds to. The two share their common files on disk. */
  from?: string;
  /** What the build needs of the pool, at its peak. */
  bytes: number;
  make(build: Build): Promise<void>;
}
