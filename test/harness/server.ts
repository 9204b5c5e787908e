import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { Berth } from "@berth/sdk";
import { eventually } from "../../src/lib/waiting.ts";
import { type HomeOptions, makeHome, type ScratchHome } from "./homes.ts";
import { startPostgres } from "./postgres.ts";
import type { TestHost } from "./remote.ts";
import { freePort } from "./scratch.ts";

export { freePort };
export const ROOT = join(import.meta.dirname, "../..");

export interface ServerOptions extends HomeOptions {
  env?: Record<string, string>;
  /** Written into its home before its first start, by name. */
  files?: Record<string, string>;
  /** It is a fleet's server, on PostgreSQL, with one `berth host` on loopback. By default, if BERTH_TEST_REMOTE is 1. */
  remote?: boolean;
  /** By default BERTH_TEST_DATABASE, or else SQLite. A BERTH_DATABASE_URL in `env` wins over both. */
  database?: "sqlite" | "postgres";
}

/** A real server, with a home of its own. Disposing of it removes all that it made. */
export interface TestServer extends AsyncDisposable {
  home: ScratchHome;
  /** With `remote`. */
  host?: TestHost;
  url: string;
  sshPort: number;
  adminKey: string;
  /** A client with the operator's key. */
  berth: Berth;
  pid(): number;
  /** SIGKILL is a crash, SIGTERM a plain stop, and SIGUSR2 is what `berth down` sends. */
  stop(signal: "SIGKILL" | "SIGTERM" | "SIGUSR2"): Promise<void>;
  start(): Promise<void>;
  /** `kill -9`, and a start. */
  crash(): Promise<void>;
  log(): string;
  /** A request with the operator's key, unless `key` gives another, or null for none. */
  fetch(path: string, init?: RequestInit & { key?: string | null; json?: unknown }): Promise<Response>;
}

function answers(socketPath: string): Promise<boolean> {
  return new Promise((resolve) => {
    get({ socketPath, path: "/healthz", agent: false }, (response) => resolve(response.resume().statusCode === 200)).on(
      "error",
      () => resolve(false),
    );
  });
}

export async function startServer(options: ServerOptions = {}): Promise<TestServer> {
  const [port, sshPort] = [await freePort(), await freePort()];
  const listeners = { listen: `127.0.0.1:${port}`, sshListen: `127.0.0.1:${sshPort}` };
  const isRemote = options.remote ?? (process.env.BERTH_TEST_REMOTE === "1" && !options.config?.fleet);
  const kind = isRemote ? "postgres" : (options.database ?? process.env.BERTH_TEST_DATABASE);
  const wanted = options.env?.BERTH_DATABASE_URL ? undefined : kind;
  const postgres = wanted === "postgres" ? await startPostgres() : undefined;
  const settings = { ...options, config: { ...listeners, ...options.config } };
  const remote = isRemote ? await (await import("./remote-mode.ts")).prepareRemoteMode(settings) : undefined;
  const home = remote?.home ?? (await makeHome(settings));
  for (const [name, text] of Object.entries(options.files ?? {}))
    writeFileSync(join(home.root, name), text, { mode: 0o600 });
  const url = `http://127.0.0.1:${port}`;
  const log = (): string => readFileSync(home.serverLog, "utf8");
  let child: ChildProcess;
  const running = (): boolean => child.exitCode === null && child.signalCode === null;

  async function start(): Promise<void> {
    const output = openSync(home.serverLog, "a");
    const env = { ...process.env, BERTH_DATABASE_URL: postgres?.url, ...options.env, BERTH_HOME: home.root };
    child = spawn(process.execPath, [join(ROOT, "dist/server.js")], {
      env: { ...env, ...remote?.env },
      stdio: ["ignore", output, output],
    });
    closeSync(output);
    const up = await eventually(async () => !running() || (await answers(home.socket)), 60_000);
    if (!up || !running()) throw new Error(`the server did not start:\n${log()}`);
  }

  async function stop(signal: NodeJS.Signals): Promise<void> {
    if (running() && child.kill(signal)) await once(child, "exit");
  }

  async function dispose(): Promise<void> {
    await stop("SIGKILL");
    await postgres?.[Symbol.asyncDispose]();
    await home[Symbol.asyncDispose]();
  }

  await start().catch((error: unknown) => dispose().then(() => Promise.reject(error)));
  const adminKey = readFileSync(home.adminKey, "utf8").trim();
  return {
    home,
    host: remote?.host,
    url,
    sshPort,
    adminKey,
    berth: new Berth({ url, apiKey: adminKey }),
    pid: () => child.pid ?? 0,
    start,
    stop,
    crash: () => stop("SIGKILL").then(start),
    log,
    fetch(path, { key = adminKey, json, ...init } = {}) {
      const headers = new Headers(init.headers);
      if (key !== null) headers.set("authorization", `Bearer ${key}`);
      // A kept connection would be stale after a crash.
      headers.set("connection", "close");
      return fetch(url + path, {
        ...(json !== undefined && { method: "POST", body: JSON.stringify(json) }),
        ...init,
        headers,
      });
    },
    [Symbol.asyncDispose]: dispose,
  };
}
