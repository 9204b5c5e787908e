import type { Timestamp } from "./values.ts";

/** In rising order: `read` looks, `operate` also changes and runs things, `admin` also manages the project's keys. */
export type Scope = "read" | "operate" | "admin";

export interface Project {
  id: string;
  name: string;
  createdAt: Timestamp;
}

export interface ApiKey {
  id: string;
  name: string;
  project: string;
  scope: Scope;
  /** It also manages projects and the host's storage. */
  operator: boolean;
  /** How the key starts, to tell keys apart. */
  prefix: string;
  createdAt: Timestamp;
}

export interface NewKey {
  name?: string;
  /** `operate` by default. */
  scope?: Scope;
  /** Another project than the caller's. For the operator only. */
  project?: string;
  /** Needs the `admin` scope. For the operator only. */
  operator?: boolean;
  /** It starts with `e2b_`, which some of E2B's clients insist on. */
  e2b?: boolean;
}

export interface Identity {
  project: string;
  scope: Scope;
  operator: boolean;
  /** Null on the root-only socket. */
  keyId: string | null;
  /** The server's. */
  version: string;
}
