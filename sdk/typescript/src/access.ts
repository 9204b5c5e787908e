import type { ApiKey, NewKey, Project } from "./types/access.ts";
import type { CallOptions, Listing } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export interface Keys {
  /** The answer's `key` is shown this once. */
  create(options?: NewKey & CallOptions): Promise<ApiKey & { key: string }>;
  list(options?: CallOptions): Listing<ApiKey>;
  /** Revokes a key by its id or name. */
  delete(key: string, options?: CallOptions): Promise<void>;
}

export interface Projects {
  /** For the operator. */
  create(options: { name: string } & CallOptions): Promise<Project>;
  /** Those that this key can see. */
  list(options?: CallOptions): Listing<Project>;
  /** Deletes a project that has no machines or snapshots, with its keys. For the operator. */
  delete(project: string, options?: CallOptions): Promise<void>;
}

export function keysOf(api: Api): Keys {
  return {
    create: ({ signal, ...json } = {}) => api.json("createKey", { json, signal }),
    list: ({ signal } = {}) => api.list("listKeys", { signal }),
    delete: (key, { signal } = {}) => api.json("deleteKey", { params: { key }, signal }),
  };
}

export function projectsOf(api: Api): Projects {
  return {
    create: ({ signal, ...json }) => api.json("createProject", { json, signal }),
    list: ({ signal } = {}) => api.list("listProjects", { signal }),
    delete: (project, { signal } = {}) => api.json("deleteProject", { params: { project }, signal }),
  };
}
