import { createHash } from "node:crypto";
import { join, resolve } from "node:path";

export const DEFAULT_HOME = "/var/lib/berth";

/** Where one server keeps things. Two homes on one host share nothing but the leases on id ranges. */
export interface Home {
  /** Root's alone (0700): on disk, a guest's setuid-root file is really root's. */
  root: string;
  /** Tells this home's cgroups and run directory from another's. */
  tag: string;
  config: string;
  adminKey: string;
  vaultKey: string;
  database: string;
  /** Exists if the home's state is in PostgreSQL, and holds the URL. */
  databaseUrl: string;
  /** The API for root, with no key. */
  socket: string;
  pidFile: string;
  serverLog: string;
  poolFile: string;
  poolMount: string;
  commandLogs: string;
  /** What each disk held when the timeline last looked. */
  fileLists: string;
  guestTools: string;
  /** The copies of Berth that the server runs from. */
  programs: string;
  /** Space that is held back, to be given up when the disk is full. */
  ballast: string;
  /** What lasts only until the host reboots: sockets, namespaces, runc's state. */
  run: string;
}

export function homeAt(path: string = process.env.BERTH_HOME || DEFAULT_HOME): Home {
  const root = resolve(path);
  const tag = createHash("sha256").update(root).digest("hex").slice(0, 8);
  return {
    root,
    tag,
    config: join(root, "config.yaml"),
    adminKey: join(root, "admin.key"),
    vaultKey: join(root, "vault.key"),
    database: join(root, "berth.db"),
    databaseUrl: join(root, "database.url"),
    socket: join(root, "berth.sock"),
    pidFile: join(root, "server.pid"),
    serverLog: join(root, "server.log"),
    poolFile: join(root, "pool.img"),
    poolMount: join(root, "pool"),
    commandLogs: join(root, "logs"),
    fileLists: join(root, "file-lists"),
    guestTools: join(root, "guest"),
    programs: join(root, "programs"),
    ballast: join(root, "ballast"),
    run: join("/run/berth", tag),
  };
}
