// A real PostgreSQL for one test file, from scripts/prepare-fleet. It runs as nobody, and keeps nothing.
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { appendFile, chown, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import pg from "pg";
import { NOBODY } from "../../src/host/linux/id-ranges.ts";
import { unless } from "../../src/lib/system-errors.ts";
import { eventually } from "../../src/lib/waiting.ts";
import { scratchDirectory, TEST_PROGRAMS } from "./scratch.ts";

const AS_NOBODY = [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups", "--pdeathsig=QUIT"];
export const POSTGRES_PASSWORD = "not-to-be-printed";

export interface PostgresOptions {
  /** By default it has only a Unix socket. */
  listen?: { host: string; port: number };
  /** The path of the network namespace to run in. */
  namespace?: string;
  /** In PEM. With these, TCP connections must use TLS. */
  tls?: { cert: string; key: string };
}

export interface TestPostgres extends AsyncDisposable {
  /** An empty database, for a user who owns it and is no superuser. Over TCP if it listens there. */
  url: string;
  /** The same database, from any network namespace. */
  socketUrl: string;
  /** The URL of another empty database. */
  createDatabase(): Promise<string>;
  /** SIGINT is a clean stop, and SIGQUIT a crash. */
  stop(signal?: "SIGINT" | "SIGQUIT"): Promise<void>;
  start(): Promise<void>;
}

export async function startPostgres({ listen, namespace, tls }: PostgresOptions = {}): Promise<TestPostgres> {
  if (!existsSync(join(TEST_PROGRAMS, "postgres")))
    throw new Error(`${TEST_PROGRAMS} lacks postgres: run scripts/prepare-fleet`);
  const directory = await scratchDirectory("postgres");
  const [data, port] = [join(directory, "data"), listen?.port ?? 5432];
  let child: ChildProcess | undefined;
  let log = "";
  const running = (): boolean => child?.exitCode === null && child.signalCode === null;

  async function start(): Promise<void> {
    const command = ["setpriv", ...AS_NOBODY, join(TEST_PROGRAMS, "postgres"), "-D", data];
    const [program = "", ...args] = namespace ? ["nsenter", `--net=${namespace}`, ...command] : command;
    child = spawn(program, args, { cwd: directory, stdio: ["ignore", "ignore", "pipe"] });
    child.stderr?.on("data", (chunk) => (log = (log + String(chunk)).slice(-4000)));
    const status = () => unless("ENOENT", readFile(join(data, "postmaster.pid"), "utf8"));
    const ready = async () => new RegExp(`^${child?.pid}\n.*\nready`, "s").test((await status()) ?? "");
    if (!(await eventually(async () => !running() || (await ready()), 60_000)) || !running())
      throw new Error(`PostgreSQL did not start:\n${log}`);
  }

  async function stop(signal: NodeJS.Signals = "SIGINT"): Promise<void> {
    if (running() && child?.kill(signal)) await once(child, "exit");
  }

  async function administer(statement: string): Promise<void> {
    const client = new pg.Client({ host: directory, port, user: "postgres", database: "postgres" });
    await client.connect();
    await client.query(statement).finally(() => client.end());
  }

  const login = `postgres://berth:${POSTGRES_PASSWORD}`;
  const socketUrl = (name: string) => `${login}@localhost:${port}/${name}?host=${directory}`;
  let databases = 0;
  async function createDatabase(): Promise<string> {
    const name = `berth${++databases}`;
    await administer(`create database ${name} owner berth`);
    return listen ? `${login}@${listen.host}:${port}/${name}` : socketUrl(name);
  }

  async function dispose(): Promise<void> {
    await stop("SIGQUIT");
    await rm(directory, { recursive: true });
  }

  try {
    await chown(directory, NOBODY, NOBODY);
    // A locale in which text does not sort by its bytes, as on most real servers.
    const locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"];
    const initdb = [
      join(TEST_PROGRAMS, "initdb"),
      "-D",
      data,
      "-U",
      "postgres",
      "--no-sync",
      "--auth=trust",
      ...locale,
    ];
    await promisify(execFile)("setpriv", [...AS_NOBODY, ...initdb], { cwd: directory });
    const settings = [
      `listen_addresses = '${listen?.host ?? ""}'`,
      `port = ${port}`,
      `unix_socket_directories = '${directory}'`,
      "fsync = off",
      "shared_buffers = 32MB",
      `ssl = ${tls ? "on" : "off"}`,
    ];
    await appendFile(join(data, "postgresql.conf"), `${settings.join("\n")}\n`);
    const rules = `local all all trust\n${tls ? "hostssl" : "host"} all berth all scram-sha-256\n`;
    await writeFile(join(data, "pg_hba.conf"), rules);
    for (const [name, pem] of Object.entries(tls ? { "server.crt": tls.cert, "server.key": tls.key } : {})) {
      await writeFile(join(data, name), pem, { mode: 0o600 });
      await chown(join(data, name), NOBODY, NOBODY);
    }
    await start();
    await administer(`create role berth login password '${POSTGRES_PASSWORD}'`);
    const url = await createDatabase();
    return { url, socketUrl: socketUrl("berth1"), createDatabase, stop, start, [Symbol.asyncDispose]: dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}
