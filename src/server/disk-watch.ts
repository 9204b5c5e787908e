// Other programs can fill the disk under the pool. Machines are then paused before their writes fail, and go on when
// there is room. If the pool turned read-only first, it is mounted again. No step needs a write to have succeeded before.
import type { Logger } from "pino";
import type { BerthError } from "../contract/errors.ts";
import { clearAbandonedPins } from "../host/backup/pins.ts";
import type { Host } from "../host/interface/host.ts";
import type { BootRef } from "../host/interface/machines.ts";
import { dropBallast, takeBallast } from "../host/storage/ballast.ts";
import { flush } from "../host/storage/btrfs.ts";
import { marks } from "../host/storage/growth.ts";
import { closePool, openPool, type Pool, type PoolSettings } from "../host/storage/pool.ts";
import { examineDisk, explainTrouble, HOST_DISK_FULL, POOL_READ_ONLY } from "../host/storage/trouble.ts";
import { teardown } from "../host/teardown.ts";
import type { Home } from "../lib/home.ts";
import { repeat, within } from "../lib/waiting.ts";
import { notePaused } from "./disk-trouble.ts";

const LOOK_EVERY_MS = 250;
const TIDY_EVERY_MS = 5000;
const RETRY_MS = 5000;

export interface Recovery {
  cause: string;
  since: string;
}

/** What is done to the machines at each turn of events. */
export interface Tenants {
  /** It is repeated for as long as the trouble lasts. */
  pause(): Promise<unknown>;
  stop(): Promise<void>;
  bringBack(recovery: Recovery): void;
}

export interface DiskWatch {
  /** The same host, but for refusing what would write, or wait for a paused machine, while there is trouble. */
  protect<T extends Host>(host: T): T;
  watch(tenants: Tenants): Disposable;
}

/** Resolves to those that it paused. */
export async function pauseMachines(host: Host, log: Logger): Promise<BootRef[]> {
  const awake = (await host.machines.list()).filter((boot) => !boot.asleep);
  await Promise.all(
    awake.map((boot) =>
      host.machines
        .sleep(boot)
        .catch((err: unknown) => log.warn({ err, machine: boot.machineId }, "cannot pause a machine")),
    ),
  );
  return awake;
}

/** Call it before the database is opened, which may need the ballast's room. */
export async function openDiskWatch(options: { home: Home; settings: PoolSettings; log: Logger }): Promise<DiskWatch> {
  const { home, settings, log } = options;
  let trouble: { error: BerthError; since: string; mustRemount: boolean } | undefined;
  let retryAt = 0;
  let pool: Pool | undefined;

  await notePaused(home, false);
  const found = await examineDisk(home, settings);
  if (found.room === "none") await dropBallast(home);
  if (found.readOnly) {
    if (settings.directory || found.room !== "enough") throw explainTrouble(found, settings);
    log.warn(`${POOL_READ_ONLY}; stopping the machines, to mount it again`);
    await teardown(home);
  }

  async function look(tenants: Tenants): Promise<void> {
    const now = await examineDisk(home, settings);
    if (!trouble && !now.readOnly && now.room !== "none") return;
    const mustRemount = now.readOnly || Boolean(trouble?.mustRemount);
    const error = explainTrouble({ ...now, readOnly: mustRemount }, settings);
    const isNews = trouble?.error.message !== error.message;
    trouble = { error, since: trouble?.since ?? new Date().toISOString(), mustRemount };
    if (isNews || now.room !== "enough" || settings.directory) {
      // A machine that is stuck in a write must not keep the ballast from the others.
      await within(tenants.pause(), 1000);
      if (!isNews) return;
      await dropBallast(home);
      await notePaused(home, true);
      log.error({ hint: error.hint }, error.message);
      if (!mustRemount) await flush(home.poolMount);
      return;
    }
    if (performance.now() < retryAt) return;
    retryAt = performance.now() + RETRY_MS;
    if (mustRemount) {
      await tenants.stop();
      await closePool(home);
      pool = await openPool({ home, settings });
    }
    const data = { cause: mustRemount ? POOL_READ_ONLY : HOST_DISK_FULL, since: trouble.since };
    trouble = undefined;
    await notePaused(home, false);
    log.info(data, "there is room again; bringing machines back");
    tenants.bringBack(data);
  }

  async function tidy(): Promise<void> {
    if (trouble) return;
    pool ??= await openPool({ home, settings });
    await clearAbandonedPins(pool);
    if (settings.directory) return;
    if ((await examineDisk(home, settings)).room === "enough") await takeBallast(home, marks(settings).ballast);
    await pool.shrink();
  }

  function refusing<Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) {
    return (...args: Args): Promise<Result> => (trouble ? Promise.reject(trouble.error) : call(...args));
  }

  return {
    protect: (host) => ({
      ...host,
      capacity: async () => ({ ...(await host.capacity()), ...(trouble && { diskRoom: 0, diskTrouble: true }) }),
      machines: {
        ...host.machines,
        start: refusing((spec, how) => host.machines.start(spec, how)),
        save: refusing((boot, id) => host.machines.save(boot, id)),
        wake: refusing((boot) => host.machines.wake(boot)),
        guest: refusing((boot) => host.machines.guest(boot)),
      },
      commands: { ...host.commands, start: refusing((boot, spec, how) => host.commands.start(boot, spec, how)) },
      storage: {
        ...host.storage,
        createDisk: refusing((disk, from) => host.storage.createDisk(disk, from)),
        createSnapshot: refusing((disk, id) => host.storage.createSnapshot(disk, id)),
      },
    }),
    watch(tenants) {
      const timers = new DisposableStack();
      const warn = (message: string) => (err: unknown) => log.warn({ err }, message);
      timers.use(repeat(LOOK_EVERY_MS, () => look(tenants), warn("cannot put the pool right yet")));
      timers.use(repeat(TIDY_EVERY_MS, tidy, warn("cannot fit the pool to the host's free space")));
      return timers;
    },
  };
}
