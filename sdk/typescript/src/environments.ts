import { BerthError } from "./errors.ts";
import type { BuildOptions, BuiltStep, Environment, Recipe, RecipeFile } from "./types/environments.ts";
import type { ByteStream, CallOptions, Listing } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export interface Environments {
  /**
   * Builds a recipe, running only the steps that are not cached. Once that succeeds, the environment of its name is made
   * or replaced, and its machines follow its new network rules. A step that fails throws `build_failed`.
   *
   * @example
   * await berth.environments.build({ name: "shop", files: ["package.json"], allow: ["@npm"], setup: ["npm install"] });
   * const machine = await berth.machines.create({ environment: "shop" });
   */
  build(recipe: Recipe, options?: BuildOptions): Promise<Environment & { steps: BuiltStep[] }>;
  /** By name or id. */
  get(environment: string, options?: CallOptions): Promise<Environment>;
  /** Oldest first. */
  list(options?: CallOptions): Listing<Environment>;
  /** With its cache. Its machines stay, and keep its rules as their own. */
  delete(environment: string, options?: CallOptions): Promise<void>;
}

export type StreamedEvent =
  | { type: "started"; build: string }
  | ({ type: "step"; number: number; of: number } & BuiltStep)
  | { type: "output"; text: string; command: string; cursor: number }
  | { type: "upload"; digest: string }
  | { type: "built"; environment: Environment; steps: BuiltStep[] };

/** A server that does not hear of it gives the build up by itself, later. */
const CANCEL_MS = 10_000;

function atField(field: string | undefined): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof BerthError) || error.code === "connection_failed") throw error;
    throw new BerthError(error.code, error.message, { hint: error.hint, status: error.status, field, cause: error });
  };
}

/** The recipe with a digest in place of each local file, and those files by their digests. */
async function describeFiles(recipe: Recipe, options: BuildOptions) {
  const sources = new Map<string, { field: string; open: () => ByteStream }>();
  async function describe(at: string, files: (string | RecipeFile)[]): Promise<object[]> {
    const all: object[] = [];
    for (const [index, given] of files.entries()) {
      const file = typeof given === "string" ? { source: given } : given;
      const { source } = file;
      if (source === undefined) {
        all.push(file);
        continue;
      }
      const field = `${at}.${index}`;
      const { readSource } = await import("./local/sources.ts");
      const { described, open } = await readSource({ ...file, source }, options).catch(atField(field));
      sources.set(described.upload.digest, { field, open });
      all.push(described);
    }
    return all;
  }
  const files = recipe.files && (await describe("files", recipe.files));
  const setup: unknown[] = [];
  for (const [index, step] of (recipe.setup ?? []).entries()) {
    const copies = typeof step === "object" && step.files;
    setup.push(copies ? { ...step, files: await describe(`setup.${index}.files`, copies) } : step);
  }
  return { described: { ...recipe, files, setup }, sources };
}

async function build(api: Api, recipe: Recipe, options: BuildOptions = {}): ReturnType<Environments["build"]> {
  const { refresh, noCache, onEvent, signal } = options;
  const { described, sources } = await describeFiles(recipe, options);
  const query: { resume?: string; command?: string; cursor?: number } = {};
  const call = () => ({ query: { ...query }, json: { recipe: described, refresh, noCache }, signal });
  let reached = 0;

  async function upload(build: string, digest: string): Promise<void> {
    const source = sources.get(digest);
    await api.json("uploadToBuild", { params: { build, digest }, upload: source?.open, signal }).catch((error) => {
      // Another build has brought the same bytes, or this one is over. Its stream tells which.
      if (!(error instanceof BerthError && error.code === "not_found")) atField(source?.field)(error);
    });
  }

  try {
    for await (const event of api.follow<StreamedEvent>("buildEnvironment", call, { isOver: () => false })) {
      if (event.type === "built") return { ...event.environment, steps: event.steps };
      if (event.type === "started") query.resume = event.build;
      else if (event.type === "upload") await upload(query.resume ?? "", event.digest);
      else if (event.type === "output") {
        Object.assign(query, { command: event.command, cursor: event.cursor });
        onEvent?.({ type: "output", text: event.text });
      } else if (event.type === "step" && event.number > reached) {
        reached = event.number;
        onEvent?.(event);
      }
    }
    throw new BerthError("bad_response", "the build's stream ended with no result", { hint: "build again" });
  } catch (error) {
    const unreachable = error instanceof BerthError && error.code === "connection_failed";
    if (query.resume !== undefined && !unreachable) {
      // It is over already if it failed on the server.
      await Promise.allSettled([
        api.json("cancelBuild", { params: { build: query.resume }, signal: AbortSignal.timeout(CANCEL_MS) }),
      ]);
    }
    throw error;
  }
}

export function environmentsOf(api: Api): Environments {
  return {
    build: (recipe, options) => build(api, recipe, options),
    get: (environment, { signal } = {}) => api.json("getEnvironment", { params: { environment }, signal }),
    list: ({ signal } = {}) => api.list("listEnvironments", { signal }),
    delete: (environment, { signal } = {}) => api.json("deleteEnvironment", { params: { environment }, signal }),
  };
}
