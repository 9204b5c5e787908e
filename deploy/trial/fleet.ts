// A whole fleet on one computer, for scripts/trial-fleet and test/fleet. It takes the steps of docs/fleet.md.
import { randomBytes } from "node:crypto";
import { glob, readFile, rm, writeFile } from "node:fs/promises";
import type { Server } from "node:net";
import { join } from "node:path";
import { stringify } from "yaml";
import { z } from "zod";
import { MARKER } from "../../src/cli/operator/home-directory.ts";
import { newKey } from "../../src/core/access/keys.ts";
import { createAuthority, issueCertificate } from "../../src/host/remote/issue.ts";
import type { Home } from "../../src/lib/home.ts";
import { messageOf } from "../../src/lib/system-errors.ts";
import { allEnded } from "../../src/lib/waiting.ts";
import type { ConfigInput } from "../../src/server/config.ts";
import { openNomad } from "../../src/server/nomad/api.ts";
import { addressOf, Registrations } from "../../src/server/nomad/members.ts";
import { makeHome } from "../../test/harness/homes.ts";
import { startPostgres, type TestPostgres } from "../../test/harness/postgres.ts";
import { startS3 } from "../../test/harness/s3.ts";
import { balance } from "./balancer.ts";
import { type Cluster, startCluster } from "./cluster.ts";
import { HOST_NAMES, HUB, makeBridge } from "./network.ts";
import { SAMPLES } from "./nomad.ts";
import { NOMAD, requirePrograms } from "./programs.ts";

const RELEASE = join(import.meta.dirname, "../..");
const SERVERS = 2;

const Hosts = z.object({ items: z.array(z.object({ name: z.string(), state: z.string() })) });

export interface FleetPlan {
  /** Empty, and at most 30 characters long: sockets' paths go in it. It is removed at the end. */
  directory: string;
  /** Where users connect. They may be in another network namespace. */
  listeners: { api: Server; ssh: Server };
  /** For the servers and the hosts alike. */
  config?: ConfigInput;
  /** More of the servers' variables. */
  env?: Record<string, string>;
  onStep?: (step: string) => void;
  signal?: AbortSignal;
}

export interface Fleet extends Cluster {
  adminKey: string;
  postgres: TestPostgres;
  /** The API servers that Nomad lists. */
  servers(): Promise<{ allocation: string; url: string }[]>;
  /** Waits until two servers answer, and each says that both hosts are ready. */
  ready(): Promise<void>;
  /** What the servers' and the hosts' processes have written, by the path of the log. */
  logs(): Promise<Record<string, string>>;
}

export const portOf = (listener: Server): number => z.object({ port: z.number() }).parse(listener.address()).port;

async function logsIn(directory: string): Promise<Record<string, string>> {
  const logs: Record<string, string> = {};
  for (const node of ["hub", ...HOST_NAMES]) {
    for await (const file of glob(`${node}/alloc/*/alloc/logs/*.stderr.*`, { cwd: directory }))
      logs[file] = await readFile(join(directory, file), "utf8");
  }
  return logs;
}

export async function startFleet(plan: FleetPlan): Promise<Fleet> {
  const { directory, listeners, config, signal, onStep } = plan;
  await using undo = new AsyncDisposableStack();
  undo.defer(() => rm(directory, { recursive: true }));
  requirePrograms();
  undo.use(await makeBridge());

  onStep?.("Making a home for each host");
  const authority = await createAuthority();
  const homes: Record<string, Home> = {};
  for (const name of HOST_NAMES) {
    const home = undo.use(await makeHome({ config }));
    const certificate = await issueCertificate(authority, { role: "host", name });
    await writeFile(join(home.root, "fleet.pem"), certificate, { mode: 0o600 });
    // As `berth setup` leaves it.
    await writeFile(join(home.root, MARKER), "1\n");
    homes[name] = home;
  }

  onStep?.("Starting Nomad, PostgreSQL and SeaweedFS");
  const [cluster, postgres, s3] = await allEnded([
    startCluster({ program: NOMAD, directory, homes, signal }).then((each) => undo.use(each)),
    startPostgres().then((each) => undo.use(each)),
    startS3({ host: HUB }).then((each) => undo.use(each)),
  ]);

  onStep?.("Running the jobs in deploy/nomad/jobs");
  const adminKey = newKey();
  const nomad = cluster.nomad.run;
  const put = (job: string, Items: Record<string, string>) =>
    nomad(["var", "put", "-in=json", `nomad/jobs/${job}`, "-"], JSON.stringify({ Items }));
  await nomad(["namespace", "apply", "berth"]);
  await allEnded([
    nomad([
      "acl",
      "policy",
      "apply",
      "-namespace=berth",
      "-job=berth-server",
      "berth-server",
      `${SAMPLES}/server-policy.hcl`,
    ]),
    put("berth-host", s3.env),
    put("berth-server", {
      BERTH_DATABASE_URL: postgres.url,
      BERTH_OBJECTS_URL: `s3://${s3.bucket}/fleet`,
      ...plan.env,
      config_yaml: stringify({ ...config, previewPort: portOf(listeners.api), sshPort: portOf(listeners.ssh) }),
      fleet_pem: await issueCertificate(authority, { role: "server", name: "api" }),
      vault_key: `berth-vault-key-v1 ${randomBytes(32).toString("hex")}\n`,
      admin_key: `${adminKey}\n`,
    }),
  ]);
  const runJob = (name: string, ...flags: string[]) =>
    nomad(["job", "run", "-detach", ...flags, join(SAMPLES, "jobs", `${name}.nomad.hcl`)]);
  await allEnded([
    runJob("berth-host", `-var=release=${RELEASE}`),
    runJob("berth-server", `-var=release=${RELEASE}`, `-var=count=${SERVERS}`),
    runJob("berth-drain-guard").then(() => nomad(["job", "periodic", "force", "-detach", "berth-drain-guard"])),
  ]);

  const api = openNomad(cluster.nomad.env);
  undo.use(balance(listeners.api, api, "berth-api"));
  undo.use(balance(listeners.ssh, api, "berth-ssh"));

  async function servers(): ReturnType<Fleet["servers"]> {
    const { value } = await api.read("/v1/service/berth-api", Registrations);
    return value.map((each) => ({ allocation: each.AllocID, url: `http://${addressOf(each)}` }));
  }

  async function requireReady(): Promise<void> {
    const listed = await servers();
    if (listed.length < SERVERS) throw new Error(`Nomad lists ${listed.length} of ${SERVERS} API servers`);
    for (const { url } of listed) {
      const headers = { authorization: `Bearer ${adminKey}`, connection: "close" };
      const answer = await (await fetch(`${url}/v1/hosts`, { headers, signal: AbortSignal.timeout(30_000) })).text();
      const ready = Hosts.safeParse(JSON.parse(answer)).data?.items.filter(({ state }) => state === "ready");
      if (ready?.length !== HOST_NAMES.length) throw new Error(`${url} says ${answer}`);
    }
  }

  const logs = () => logsIn(directory);
  async function ready(): Promise<void> {
    await cluster.until("two API servers and two hosts", requireReady).catch(async (cause: unknown) => {
      signal?.throwIfAborted();
      const ends = Object.entries(await logs()).map(([file, text]) => `\n== ${file}\n${text.slice(-1500)}`);
      throw new Error(messageOf(cause) + ends.join(""), { cause });
    });
  }

  await ready();
  const { nomadServer, hosts, until } = cluster;
  return Object.assign(undo.move(), {
    nomad: cluster.nomad,
    nomadServer,
    hosts,
    until,
    adminKey,
    postgres,
    servers,
    ready,
    logs,
  });
}
