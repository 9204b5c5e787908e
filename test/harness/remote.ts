// `berth host` as a process of its own, and the certificates that it takes. It imports nothing of vitest's.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Role } from "../../src/host/remote/credentials.ts";
import { createAuthority, issueCertificate } from "../../src/host/remote/issue.ts";
import { eventually } from "../../src/lib/waiting.ts";
import { type HomeOptions, makeHome, type ScratchHome } from "./homes.ts";

export interface FleetCertificates extends AsyncDisposable {
  /** The path of a new certificate's file. */
  issue(role: Role, name: string): Promise<string>;
}

export async function makeFleetCertificates(): Promise<FleetCertificates> {
  const authority = await createAuthority();
  const directory = await mkdtemp("/var/tmp/berth-test-certificates-");
  return {
    async issue(role, name) {
      const file = join(directory, `${role}-${name}.pem`);
      await writeFile(file, await issueCertificate(authority, { role, name }), { mode: 0o600 });
      return file;
    },
    [Symbol.asyncDispose]: () => rm(directory, { recursive: true }),
  };
}

export interface HostOptions extends HomeOptions {
  certificates: FleetCertificates;
  name: string;
  /** By default a free port on loopback. */
  listen?: { host: string; port: number };
  /** A program that runs the host in its own place, such as `["nsenter", "--net=/run/netns/a"]`. */
  enter?: string[];
  env?: Record<string, string>;
}

/** Disposing of it removes its machines and its home. */
export interface TestHost extends AsyncDisposable {
  home: ScratchHome;
  name: string;
  address: { host: string; port: number };
  pid(): number;
  stop(signal: "SIGKILL" | "SIGTERM"): Promise<void>;
  start(): Promise<void>;
  /** `kill -9`, and a start. */
  crash(): Promise<void>;
  log(): string;
}

export async function startHost(options: HostOptions): Promise<TestHost> {
  const { name, enter = [] } = options;
  const address = { ...(options.listen ?? { host: "127.0.0.1", port: 0 }) };
  const certificate = await options.certificates.issue("host", name);
  const home = await makeHome(options);
  const logFile = join(home.root, "host.log");
  const log = (): string => readFileSync(logFile, "utf8");
  let child: ChildProcess;
  const running = (): boolean => child.exitCode === null && child.signalCode === null;

  async function start(): Promise<void> {
    const output = openSync(logFile, "a");
    const before = log().length;
    const flags = ["--listen", `${address.host}:${address.port}`, "--cert", certificate];
    const [program, ...args] = [...enter, process.execPath, join(import.meta.dirname, "../../dist/host.js")];
    const env = { ...process.env, ...options.env, BERTH_HOME: home.root };
    child = spawn(program, [...args, ...flags], { env, stdio: ["ignore", output, output] });
    closeSync(output);
    const port = () => /"port":(\d+).*"msg":"listening"/.exec(log().slice(before))?.[1];
    await eventually(async () => !running() || port() !== undefined, 60_000);
    if (!running() || !port()) throw new Error(`the host did not start:\n${log()}`);
    address.port = Number(port());
  }

  async function stop(signal: NodeJS.Signals): Promise<void> {
    if (running() && child.kill(signal)) await once(child, "exit");
  }

  async function dispose(): Promise<void> {
    await stop("SIGKILL");
    await home[Symbol.asyncDispose]();
  }

  await start().catch((error: unknown) => dispose().then(() => Promise.reject(error)));
  return {
    home,
    name,
    address,
    pid: () => child.pid ?? 0,
    start,
    stop,
    crash: () => stop("SIGKILL").then(start),
    log,
    [Symbol.asyncDispose]: dispose,
  };
}
