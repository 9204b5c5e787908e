// The disk watch in `berth host`, which has no database. It wakes what it paused, and tells of what it had to stop as of
// boots that ended, which the steward starts again.
import type { Logger } from "pino";
import type { Host } from "../host/interface/host.ts";
import type { BootRef } from "../host/interface/machines.ts";
import { POOL_READ_ONLY } from "../host/storage/trouble.ts";
import { mapLimited } from "../lib/turns.ts";
import { type DiskWatch, pauseMachines } from "./disk-watch.ts";

/** The host to serve. It is watched for as long as the process lives. */
export function guardHost<T extends Host>(disk: DiskWatch, local: T, log: Logger): T {
  const host = disk.protect(local);
  const paused = new Map<string, BootRef>();
  const stopped: BootRef[] = [];
  const listeners: ((boot: BootRef) => void)[] = [];

  disk.watch({
    async pause() {
      for (const boot of await pauseMachines(host, log)) paused.set(boot.machineId, boot);
    },
    async stop() {
      paused.clear();
      await mapLimited(await host.machines.list(), 16, async ({ machineId, generation }) => {
        await host.machines.stop({ machineId, generation }, { manner: "abrupt", reason: POOL_READ_ONLY });
        stopped.push({ machineId, generation });
      });
    },
    bringBack() {
      for (const boot of stopped.splice(0)) for (const listener of listeners) listener(boot);
      for (const boot of paused.values())
        host.machines.wake(boot).catch((err: unknown) => log.warn({ err, ...boot }, "cannot wake a machine"));
      paused.clear();
    },
  });

  return {
    ...host,
    machines: {
      ...host.machines,
      // Whoever else puts a machine to sleep decides when it wakes.
      sleep(boot) {
        paused.delete(boot.machineId);
        return host.machines.sleep(boot);
      },
      onExit(listener) {
        listeners.push(listener);
        host.machines.onExit(listener);
      },
    },
  };
}
