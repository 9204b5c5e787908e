// A server of a fleet: core over PostgreSQL and remote hosts, with no pool and no machines of its own.
import { join } from "node:path";
import { BerthError } from "../contract/errors.ts";
import { createCore } from "../core/core.ts";
import { createFleet, type FleetCore } from "../core/hosts/fleet.ts";
import { fixedMembership, type Membership } from "../core/hosts/membership.ts";
import { createRouter } from "../core/hosts/router/index.ts";
import { tendHosts } from "../core/hosts/upkeep.ts";
import { watchHosts } from "../core/hosts/watch.ts";
import { joinServers } from "../core/servers/join.ts";
import { checkSharedVault } from "../core/servers/shared-vault.ts";
import { startUpkeep } from "../core/upkeep.ts";
import { vaultAt } from "../core/vault/key.ts";
import type { Host } from "../host/interface/host.ts";
import { connectHost } from "../host/remote/connect.ts";
import { readCredentials } from "../host/remote/credentials.ts";
import type { Home } from "../lib/home.ts";
import { Address, type Config } from "./config.ts";
import { openHomeStore, postgresUrlOf } from "./database.ts";
import { ensureFirstKey } from "./first-key.ts";
import { nomadMembership } from "./nomad/membership.ts";
import type { Opened } from "./one-host.ts";
import { log } from "./process.ts";

type Settings = NonNullable<Config["fleet"]>;

function membershipOf({ hosts }: Settings): Membership {
  if (hosts) return fixedMembership(hosts);
  if (process.env.NOMAD_ADDR) return nomadMembership(process.env);
  throw new BerthError("invalid_argument", "the fleet has no list of hosts, and no Nomad to ask for one", {
    hint: "set NOMAD_ADDR, or fleet.hosts in config.yaml: see docs/placement.md",
  });
}

export async function openFleet(home: Home, config: Config, settings: Settings): Promise<Opened> {
  if (!postgresUrlOf(home)) {
    throw new BerthError("invalid_argument", "a fleet keeps its state in PostgreSQL, and this server has none", {
      hint: "set BERTH_DATABASE_URL: see docs/postgresql.md",
    });
  }
  const membership = membershipOf(settings);
  const credentials = await readCredentials(process.env.BERTH_FLEET_CERT || join(home.root, "fleet.pem"), "server");
  const store = await openHomeStore(home);
  const peers = await joinServers({
    store,
    log,
    onLost({ code, hint, message }) {
      log.fatal({ code, hint }, message);
      process.exit(1);
    },
  });
  const fleet = createFleet({
    leaseMs: settings.lease * 1000,
    membership,
    connect: ({ name, address }, identity) =>
      connectHost(Address.parse(address), credentials, {
        log,
        expect: {
          name,
          get id() {
            return identity();
          },
        },
      }),
  });
  // The router stands on the core that it serves, so it is put in afterwards.
  const parts = { store, log, peers, settings: config, vault: vaultAt(home.vaultKey), host: {} as Host };
  const core: FleetCore = Object.assign(createCore(parts), { fleet });
  core.host = createRouter(core);

  await checkSharedVault(core);
  await ensureFirstKey(core, home.adminKey);
  const timers = new DisposableStack();
  tendHosts(core, timers.use(await startUpkeep(core)).every);
  timers.use(await watchHosts(core));
  return { core, stop: async () => timers.dispose() };
}
