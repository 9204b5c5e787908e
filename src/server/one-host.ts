// A server that runs its machines itself.
import { type Core, createCore } from "../core/core.ts";
import { openReadyMachines } from "../core/machines/ready.ts";
import { shutDownMachines } from "../core/machines/recover.ts";
import { startUpkeep } from "../core/upkeep.ts";
import { vaultAt } from "../core/vault/key.ts";
import { openLocalHost } from "../host/local-host.ts";
import type { Home } from "../lib/home.ts";
import type { Config } from "./config.ts";
import { openHomeStore, refuseAnothersDatabase } from "./database.ts";
import { openDiskGuard } from "./disk-guard.ts";
import { ensureFirstKey } from "./first-key.ts";
import { checkHome } from "./home-check.ts";
import { hostOptionsOf } from "./host-options.ts";
import { log } from "./process.ts";

export interface Opened {
  core: Core;
  /** Ends its timers. With `down`, a server that has machines of its own shuts them down. */
  stop: (options: { down: boolean }) => Promise<void>;
}

export async function openOneHost(home: Home, config: Config): Promise<Opened> {
  const guard = await openDiskGuard({ home, settings: config.pool, log });
  await checkHome(home);
  await refuseAnothersDatabase(home);
  const store = await openHomeStore(home);
  const host = await openLocalHost({
    ...hostOptionsOf(home, config),
    listeners: [config.listen, config.sshListen, config.previewListen].filter((each) => each !== undefined),
  });
  const core = createCore({ store, host: guard.protect(host), log, settings: config, vault: vaultAt(home.vaultKey) });
  await ensureFirstKey(core, home.adminKey);
  const ready = await openReadyMachines(core, { size: config.readyMachines, marks: host.unclaimed });
  core.ready = ready;
  const upkeep = await startUpkeep(core);
  ready.fill();
  const watching = guard.watch(core);
  return {
    core,
    async stop({ down }) {
      upkeep[Symbol.dispose]();
      watching[Symbol.dispose]();
      await ready[Symbol.asyncDispose]();
      if (down) await shutDownMachines(core);
    },
  };
}
