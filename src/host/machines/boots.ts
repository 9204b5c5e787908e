// The boots on this host: starting, adopting and stopping them.

import { readdir } from "node:fs/promises";
import { BerthError, hasCode } from "../../contract/errors.ts";
import { messageOf, unless } from "../../lib/system-errors.ts";
import { createTurns } from "../../lib/turns.ts";
import { allEnded, within } from "../../lib/waiting.ts";
import type { BootRef, BootSpec, BootStatus, HostMachines, StopManner } from "../interface/machines.ts";
import { cgroupAt } from "../linux/cgroups.ts";
import { allowanceOf } from "../runtimes/index.ts";
import { commit } from "../storage/btrfs.ts";
import { accountOf, diskPath } from "../storage/disks.ts";
import { bootOver } from "./agent-line.ts";
import { type Boot, FREEZE_DEADLINE_MS, holdBoot } from "./boot.ts";
import { type BootRecord, bootPaths, bootsDirectory, readBootRecord, writeBootRecord } from "./boot-record.ts";
import { chooseCores } from "./cores.ts";
import { createCounters } from "./counters.ts";
import { dismantle, launch } from "./launch.ts";
import { carryOn, finishResuming, save, seal } from "./pause.ts";
import { takeReadings } from "./readings.ts";
import { savedStateOn } from "./saved-state.ts";
import { askToStop, writeOut } from "./shut-down.ts";
import type { Site } from "./site.ts";
import { warmUp } from "./warm-up.ts";

type StartOptions = Parameters<HostMachines["start"]>[1];

export interface Boots extends HostMachines {
  find(machineId: string): Boot | undefined;
  /** Throws `unavailable` if that boot is over. */
  get(ref: BootRef): Boot;
}

/** `availableCores` are those that machines may be given. */
export async function openBoots(site: Site, availableCores: number[]): Promise<Boots> {
  const boots = new Map<string, Boot>();
  /** Found running at start-up, and waiting for core to say what they should be. */
  const unadopted = new Map<string, { record: BootRecord; asleep: boolean }>();
  const coresOf = new Map<string, number[]>();
  const listeners: ((boot: BootRef) => void)[] = [];
  // Core takes turns too, but a boot can also end by itself at any moment.
  const turns = createTurns();
  const known = (machineId: string) => boots.get(machineId) ?? unadopted.get(machineId);
  const { counters, noteEnd } = createCounters(site, known);

  async function clear(machineId: string): Promise<void> {
    boots.get(machineId)?.agent.close();
    await site.programs.unwatch(machineId);
    const dismantled = dismantle(site.home, site.cgroups, machineId);
    await allEnded([site.mounts.release(machineId, dismantled), site.network.detach(machineId)]);
    for (const map of [boots, unadopted, coresOf]) map.delete(machineId);
  }

  for (const machineId of await readdir(bootsDirectory(site.home))) {
    const record = await readBootRecord(site.home, machineId);
    const cgroup = cgroupAt(site.cgroups, bootPaths(site.home, machineId).cgroup);
    if (record && (await cgroup.populated())) {
      unadopted.set(machineId, { record, asleep: await cgroup.frozen() });
      coresOf.set(machineId, record.cores);
      continue;
    }
    // A start from saved state that was cut off before anything ran can be made again.
    if (record?.resuming && (await unless("ENOENT", cgroup.cpuSeconds())) === 0)
      await savedStateOn(diskPath(site.pool, record.resuming.diskId)).putBack();
    await noteEnd(record);
    await clear(machineId);
  }

  function assignCores({ machineId, limits }: BootSpec): number[] {
    const keep = coresOf.get(machineId);
    coresOf.delete(machineId);
    const cores = chooseCores({
      available: availableCores,
      count: Math.ceil(limits.cpus),
      others: coresOf.values(),
      keep,
    });
    coresOf.set(machineId, cores);
    return cores;
  }

  async function hold(spec: BootSpec, found: { record: BootRecord; asleep: boolean }): Promise<Boot> {
    const ref = { machineId: spec.machineId, generation: spec.generation };
    const adopted = unadopted.has(spec.machineId);
    const boot = await holdBoot({
      site,
      spec,
      adopted,
      ...found,
      onLost(reason) {
        if (boot.stopping.signal.aborted) return;
        boot.stopping.abort(reason);
        stop(ref, { manner: "discard", reason }).then(
          () => listeners.forEach((listener) => listener(ref)),
          (err: unknown) => site.log.error({ err, machine: ref.machineId }, "cannot clean up after a machine"),
        );
      },
    });
    await site.programs.watch(spec, { adopted });
    boots.set(spec.machineId, boot);
    unadopted.delete(spec.machineId);
    return boot;
  }

  function status(machineId: string): BootStatus | undefined {
    const found = known(machineId);
    if (!found) return undefined;
    const { generation, paused, fellBack } = found.record;
    const accelerator = boots.get(machineId)?.instance.accelerator;
    return { machineId, generation, asleep: found.asleep, paused, fellBack, accelerator };
  }

  function get({ machineId, generation }: BootRef): Boot {
    const boot = boots.get(machineId);
    if (boot?.record.generation !== generation) throw bootOver();
    return boot;
  }

  async function bringUp(spec: BootSpec, options: StartOptions & { fellBack?: string }): Promise<void> {
    const { signal, fellBack } = options;
    try {
      // A new disk is made durable while the machine boots.
      const [record] = await allEnded([
        launch(site, spec, { ...options, cores: assignCores(spec) }),
        spec.generation === 1 && commit(site.pool.root),
      ]);
      record.fellBack = fellBack;
      const boot = await hold(spec, { record, asleep: false });
      await within(boot.greet(), undefined, signal);
      signal?.throwIfAborted();
      if (record.resuming) await finishResuming(site, boot);
      await allEnded([
        spec.unclaimed && boot.agent.connection().then(warmUp),
        site.pool.quotas.limit(accountOf(site.pool, spec), allowanceOf(spec).disk),
        writeBootRecord(site.home, record),
      ]);
    } catch (error) {
      await clear(spec.machineId);
      throw error;
    }
  }

  async function start(spec: BootSpec, { resume, signal }: StartOptions): Promise<void> {
    if (status(spec.machineId)) throw new Error(`machine ${spec.machineId} is already running on this host`);
    const mayRetry = (error: unknown): boolean => signal?.aborted || hasCode(error, "no_capacity");
    try {
      await bringUp(spec, { resume, signal }).catch((error: unknown) => {
        if (!resume || mayRetry(error)) throw error;
        return bringUp(spec, { signal, fellBack: messageOf(error) });
      });
    } catch (cause) {
      if (mayRetry(cause)) throw cause;
      throw new BerthError("machine_failed", `machine "${spec.hostname}" did not start: ${messageOf(cause)}`, {
        hint: "`berth doctor` checks the host; if the machine's own files are at fault, roll it back to a snapshot",
        cause,
      });
    }
  }

  /** `work` gets the boot, unless that is over by then. */
  const inTurn = (ref: BootRef, work: (boot: Boot) => Promise<void>): Promise<void> =>
    turns.take(ref.machineId, async () => work(get(ref)));

  async function finishAdoptedStart(boot: Boot): Promise<void> {
    // Once it is paused, the state on its disk is a later one.
    if (!boot.record.paused) await finishResuming(site, boot);
    await writeBootRecord(site.home, boot.record);
  }

  async function apply(spec: BootSpec): Promise<void> {
    const found = unadopted.get(spec.machineId);
    if (found?.record.generation === spec.generation) {
      await site.network.adopt({ machineId: spec.machineId, policy: spec.policy });
      const boot = await hold(spec, found);
      // Not awaited: a frozen or stuck agent must not hold up the server's start.
      boot
        .greet()
        .then(() => boot.record.resuming && inTurn(spec, finishAdoptedStart))
        .catch((err: unknown) => site.log.warn({ err, machine: spec.machineId }, "cannot configure the agent"));
    }
    await get(spec).change(spec, assignCores(spec));
    await site.mounts.apply(spec);
  }

  function stop(ref: BootRef, options: { manner: StopManner; reason: string; signal?: AbortSignal }): Promise<void> {
    return turns.take(ref.machineId, async () => {
      if (status(ref.machineId)?.generation !== ref.generation) return;
      const boot = boots.get(ref.machineId);
      boot?.stopping.abort(options.reason);
      if (boot && options.manner !== "discard") {
        await carryOn(site, boot);
        await boot.thaw();
        await askToStop({
          ...options,
          connection: boot.agent.connection(),
          cgroup: boot.cgroup,
          instance: boot.instance,
          drained: () => Promise.allSettled(boot.commands),
          halt: options.manner === "clean",
        });
      }
      await noteEnd(known(ref.machineId)?.record);
      // The last process to die unmounts the overlay, which flushes the disk.
      await clear(ref.machineId);
    });
  }

  const setAsleep = (ref: BootRef, asleep: boolean): Promise<void> =>
    turns.take(ref.machineId, async () => {
      const found = unadopted.get(ref.machineId);
      // A host whose lease lapses must freeze even what no server has adopted yet.
      if (asleep && found?.record.generation === ref.generation) {
        found.asleep = await cgroupAt(site.cgroups, bootPaths(site.home, ref.machineId).cgroup).freeze(
          FREEZE_DEADLINE_MS,
        );
        return;
      }
      const boot = get(ref);
      if (asleep && !boot.asleep) await writeOut(boot.instance, () => boot.agent.connection());
      await (asleep ? boot.freeze() : boot.thaw());
      boot.asleep = asleep;
      if (!asleep) await boot.instance.woke?.(await boot.agent.connection());
    });

  return {
    find: (machineId) => boots.get(machineId),
    get,
    list: async () => [...boots.keys(), ...unadopted.keys()].flatMap((machineId) => status(machineId) ?? []),
    status: async (machineId) => status(machineId),
    start: (spec, options) => turns.take(spec.machineId, () => start(spec, options)),
    apply: (spec) => turns.take(spec.machineId, () => apply(spec)),
    stop,
    sleep: (ref) => setAsleep(ref, true),
    wake: (ref) => setAsleep(ref, false),
    save: (ref, stateId) => inTurn(ref, (boot) => save(site, boot, stateId)),
    seal: (ref, commandIds) => inTurn(ref, (boot) => seal(site, boot, commandIds)),
    carryOn: (ref) => inTurn(ref, (boot) => carryOn(site, boot)),
    ...takeReadings(site, boots, get),
    counters,
    guest: async (ref) => get(ref).agent.connection(),
    onExit: (listener) => void listeners.push(listener),
  };
}
