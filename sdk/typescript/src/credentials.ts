import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { BerthError } from "./errors.ts";
import { loginFile, readLogins, type SavedLogins, serverUrl } from "./login.ts";

export const DEFAULT_URL = "http://127.0.0.1:7420";
const DEFAULT_HOME = "/var/lib/berth";

export interface ConnectionOptions {
  /** By default `BERTH_URL`, then the last `berth login`, then `http://127.0.0.1:7420`. */
  url?: string;
  /** By default `BERTH_API_KEY`, then the key that `berth login` saved for this URL. */
  apiKey?: string;
  /** The root-only socket in a server's home, which needs no key. Root finds it without being told. */
  socketPath?: string;
  /** The project to act in, for the operator. By default `BERTH_PROJECT`, then the key's own. */
  project?: string;
}

export type Credentials = ({ url: string } | { socketPath: string }) & { apiKey?: string };

/** What the choice of a server depends on, besides the options. */
export interface Surroundings {
  env: Record<string, string | undefined>;
  isRoot(): boolean;
  exists(path: string): boolean;
  logins(): SavedLogins;
}

export function thisProcess(): Surroundings {
  const isRoot = () => process.geteuid?.() === 0;
  return { env: process.env, isRoot, exists: existsSync, logins: () => readLogins(loginFile()) };
}

/** Options come first, then the environment, then root's socket, then the saved login. */
export function findCredentials(options: ConnectionOptions, around: Surroundings): Credentials {
  const { env } = around;
  if (options.socketPath) return { socketPath: options.socketPath, apiKey: options.apiKey };
  const named = options.url || env.BERTH_URL;
  const url = named ? serverUrl(named) : undefined;
  const apiKey = (options.apiKey || env.BERTH_API_KEY)?.trim();
  if (apiKey) return { url: url ?? around.logins().url ?? DEFAULT_URL, apiKey };

  const socketPath = resolve(env.BERTH_HOME || DEFAULT_HOME, "berth.sock");
  const mayUseSocket = !options.url && (url === undefined || isLoopback(url)) && around.isRoot();
  if (mayUseSocket && (env.BERTH_HOME || around.exists(socketPath))) return { socketPath };

  const saved = around.logins();
  const server = url ?? saved.url;
  if (server === null && mayUseSocket) return { socketPath };
  return { url: server ?? DEFAULT_URL, apiKey: saved.keys[server ?? DEFAULT_URL] };
}

export function headersFor(caller: { apiKey?: string; project?: string }): Record<string, string> {
  const headers: Record<string, string> = {};
  if (caller.apiKey) headers.authorization = `Bearer ${oneWord("apiKey", caller.apiKey)}`;
  if (caller.project) headers["berth-project"] = oneWord("project", caller.project);
  return headers;
}

function oneWord(field: string, value: string): string {
  if (/^[!-~]+$/.test(value)) return value;
  throw new BerthError("invalid_argument", `${field} must be one word of ASCII`, {
    hint: "check it for spaces and line breaks",
    field,
  });
}

function isLoopback(url: string): boolean {
  return !url.startsWith("ssh:") && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
}
