// A Nomad cluster from the sample configuration in deploy/nomad/agents, with TLS and ACLs on.
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { run } from "../../src/lib/programs.ts";
import { openNomad } from "../../src/server/nomad/api.ts";
import { HOST_INTERFACE, HUB, HUB_INTERFACE } from "./network.ts";

export const SAMPLES = join(import.meta.dirname, "../nomad");

type ClientPlan = { role: "server" } | { role: "host"; address: string; home: string };
/** Nomad's own server, or a client for API servers or for a host. */
export type AgentPlan = { name: string } & ({ role: "nomad" } | ClientPlan);

const LONE_SERVER = { server: { bootstrap_expect: 1, num_schedulers: 1 } };

function clientSettings(plan: ClientPlan) {
  return {
    // It shares the hub's address with Nomad's server.
    ...(plan.role === "server" && { ports: { http: 4656 } }),
    client: {
      servers: [`${HUB}:4647`],
      network_interface: plan.role === "host" ? HOST_INTERFACE : HUB_INTERFACE,
      network_speed: 1000,
      // Some virtual processors give no speed, and the jobs must fit on a small computer.
      cpu_total_compute: 10_000,
      memory_total_mb: 16_384,
      // Keeps the logs of stopped tasks, however full the disk is.
      gc_disk_usage_threshold: 100,
      meta: { berth_role: plan.role, ...(plan.role === "host" && { berth_home: plan.home }) },
    },
  };
}

export interface Nomad {
  /** What its command line needs, with the management token once there is one. */
  env: Record<string, string>;
  /** Runs `nomad`. */
  run: (args: string[], input?: string) => Promise<string>;
  /** Writes an agent's own settings, and returns the words that start it. */
  agent(plan: AgentPlan): Promise<string[]>;
  /** Makes the management token. It fails until there is a leader, with the keys that clients need. */
  bootstrap(): Promise<void>;
}

export async function prepareNomad(program: string, directory: string): Promise<Nomad> {
  const tls = (name: string): string => join(directory, "tls", name);
  const env: Record<string, string> = {
    CHECKPOINT_DISABLE: "1",
    NOMAD_ADDR: `https://${HUB}:4646`,
    NOMAD_NAMESPACE: "berth",
    NOMAD_CACERT: tls("nomad-agent-ca.pem"),
    NOMAD_CLIENT_CERT: tls("global-cli-nomad.pem"),
    NOMAD_CLIENT_KEY: tls("global-cli-nomad-key.pem"),
    NOMAD_TLS_SERVER_NAME: "server.global.nomad",
  };
  const nomad = (args: string[], input?: string) => run(program, args, { env, input, cwd: tls("") });
  await mkdir(tls(""), { mode: 0o700 });
  await nomad(["tls", "ca", "create"]);
  await Promise.all(["-server", "-client", "-cli"].map((kind) => nomad(["tls", "cert", "create", kind])));

  return {
    env,
    run: nomad,
    async bootstrap() {
      await openNomad(env).read("/.well-known/jwks.json", z.object({ keys: z.array(z.unknown()).min(1) }));
      const answer = await nomad(["acl", "bootstrap", "-json"]);
      env.NOMAD_TOKEN = z.object({ SecretID: z.string() }).parse(JSON.parse(answer)).SecretID;
    },
    async agent(plan) {
      const kind = plan.role === "nomad" ? "server" : "client";
      const own = {
        name: plan.name,
        data_dir: join(directory, plan.name),
        bind_addr: plan.role === "host" ? plan.address : HUB,
        tls: {
          ca_file: env.NOMAD_CACERT,
          cert_file: tls(`global-${kind}-nomad.pem`),
          key_file: tls(`global-${kind}-nomad-key.pem`),
        },
        ...(plan.role === "nomad" ? LONE_SERVER : clientSettings(plan)),
      };
      const file = join(directory, `${plan.name}.json`);
      await writeFile(file, JSON.stringify(own, null, 2));
      const files = [join(SAMPLES, "agents/common.hcl"), join(SAMPLES, `agents/${kind}.hcl`), file];
      return [program, "agent", ...files.map((each) => `-config=${each}`)];
    },
  };
}
