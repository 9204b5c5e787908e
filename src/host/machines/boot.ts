// One running machine, as this server process holds it.
import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { BerthError } from "../../contract/errors.ts";
import { TIERS } from "../../contract/tiers.ts";
import { formatSize, MiB } from "../../contract/units.ts";
import { isErrno, unless } from "../../lib/system-errors.ts";
import { within } from "../../lib/waiting.ts";
import type { GuestConnection } from "../guest/connection.ts";
import type { BootSpec, MachineLimits } from "../interface/machines.ts";
import { type Cgroup, cgroupAt } from "../linux/cgroups.ts";
import { allowanceOf, runtimeOf } from "../runtimes/index.ts";
import type { Instance } from "../runtimes/runtime.ts";
import { accountOf, type Writer } from "../storage/disks.ts";
import { type AgentLine, openAgentLine } from "./agent-line.ts";
import { type BootRecord, bootPaths, writeBootRecord } from "./boot-record.ts";
import type { Site } from "./site.ts";

export const FREEZE_DEADLINE_MS = 30_000;
const LOST = "the machine stopped by itself: it was shut down or rebooted from inside, or its first process was killed";
const OUT_OF_MEMORY = "out of memory: the whole machine was killed; `berth update MACHINE --memory SIZE` gives it more";

export interface Boot extends Writer {
  record: BootRecord;
  cgroup: Cgroup;
  /** Its subvolume. */
  disk: string;
  agent: AgentLine;
  instance: Instance;
  asleep: boolean;
  /** Fires, with the reason as text, when it begins to stop. */
  stopping: AbortController;
  /** Commands whose output is still being stored. */
  commands: Set<Promise<unknown>>;
  /** The variables that its network needs: certificates, mirrors and placeholders for secrets. */
  environment(): Record<string, string>;
  /** Tells the agent who it is and what to run. */
  greet(): Promise<void>;
  change(spec: BootSpec, cores: number[]): Promise<void>;
  freeze(): Promise<void>;
  thaw(): Promise<void>;
  refresh(): Promise<void>;
  /** NaN if the guest would not say. */
  oomKills(): Promise<number>;
  diskIsFull(): Promise<boolean>;
}

export async function holdBoot(options: {
  site: Site;
  record: BootRecord;
  spec: BootSpec;
  asleep: boolean;
  /** An earlier server started it, with limits that may have changed since. */
  adopted: boolean;
  onLost(reason: string): void;
}): Promise<Boot> {
  const { site, record } = options;
  const paths = bootPaths(site.home, record.machineId);
  const cgroup = cgroupAt(site.cgroups, paths.cgroup);
  const instance = runtimeOf(record.isolation).instanceAt(
    {
      home: site.home,
      directory: paths.directory,
      cgroup,
      idBase: record.idBase,
    },
    { greet: () => boot.greet(), diskUsed: () => site.pool.quotas.used(accountOf(site.pool, spec)) },
  );
  let { spec } = options;
  const image = site.images.rootOf(spec.imageDigest);
  let network = await site.network.guestSetup(spec.policy, image);
  let frozen = options.asleep;
  let limitsInForce = options.adopted ? undefined : spec.limits;

  async function greet(connection: GuestConnection): Promise<void> {
    const machineId = createHash("sha256").update(record.machineId).digest("hex").slice(0, 32);
    await Promise.all([
      connection.configure({
        hostname: spec.hostname,
        machineId,
        files: network.files,
        waitForBoot: record.waitForBoot,
        unclaimed: spec.unclaimed,
        commandIds: record.resuming?.commandIds,
        ...instance.settings?.(spec.limits),
      }),
      connection.setServices(spec.services.map((service) => ({ ...service, env: { ...network.env, ...service.env } }))),
    ]);
  }

  async function resize(limits: MachineLimits, cores: number[]): Promise<void> {
    const use = await cgroup.memory();
    const tooSmall = (cause?: unknown): BerthError =>
      new BerthError("conflict", `memory cannot go below the ${formatSize(use.total - use.cache)} that is in use`, {
        hint: "stop some of the machine's processes, or archive it first",
        field: "memory",
        cause,
      });
    // cgroup v2 would make room by killing processes.
    if (limits.memory < spec.limits.memory && use.total - use.cache > limits.memory) throw tooSmall();
    await cgroup.limit({ ...allowanceOf({ ...spec, limits }), cores }).catch((error: unknown) => {
      throw isErrno(error, "EBUSY") ? tooSmall(error) : error;
    });
    await instance.resize?.(limits, cores);
    record.cores = cores;
    await writeBootRecord(site.home, record);
  }

  const boot: Boot = {
    record,
    cgroup,
    disk: accountOf(site.pool, spec).disk,
    instance,
    asleep: options.asleep,
    stopping: new AbortController(),
    commands: new Set(),
    agent: openAgentLine({
      connect: () => instance.connect(),
      patience: instance.patience ?? 1,
      isFrozen: () => frozen || record.paused,
      isAlive: () => cgroup.populated(),
      greet,
      // A guest with a killer of its own loses no process to the host's, unless it loses them all.
      onLost: async () => options.onLost(instance.oomKills && (await cgroup.oomKills()) > 0 ? OUT_OF_MEMORY : LOST),
    }),
    environment: () => network.env,
    greet: async () => greet(await boot.agent.connection()),

    async change(next, cores) {
      const isClaim = spec.unclaimed && !next.unclaimed;
      if (isClaim) record.unclaimedCpu = await unless(["ENOENT", "ENODEV"], cgroup.cpuSeconds());
      if (!isDeepStrictEqual(limitsInForce, next.limits)) {
        limitsInForce = undefined;
        if (TIERS[record.isolation].resize) await resize(next.limits, cores);
        await site.pool.quotas.limit(accountOf(site.pool, spec), allowanceOf(next).disk);
        limitsInForce = next.limits;
      }
      const resized = !isDeepStrictEqual(spec.limits, next.limits);
      const known = () => [network, spec.unclaimed, spec.services, instance.settings?.(spec.limits)];
      const before = known();
      await site.network.setPolicy(record.machineId, next.policy);
      spec = next;
      if (resized && !frozen && !record.paused) await instance.applyLimits?.(next.limits);
      network = await site.network.guestSetup(next.policy, image);
      if (isDeepStrictEqual(before, known())) return;
      // The gateway already enforces the change. A frozen or stuck agent hears of it later, ahead of any command.
      const told = boot
        .greet()
        .catch((err: unknown) => site.log.warn({ err, machine: record.machineId }, "cannot configure the agent"));
      // Nothing runs in a machine that was kept ready, so there too it is enough that the agent hears of it first.
      if (isClaim) await unless("ENOENT", writeBootRecord(site.home, record));
      else if (!frozen) await within(told, 10_000);
    },

    async freeze() {
      frozen = true;
      if (await cgroup.freeze(FREEZE_DEADLINE_MS)) return;
      frozen = false;
      throw new BerthError(
        "deadline_exceeded",
        "a process in the machine is stuck in the kernel and cannot be paused",
        {
          hint: "try again, or restart the machine",
        },
      );
    },
    async thaw() {
      await cgroup.thaw();
      frozen = false;
    },
    async holdStill() {
      await using held = new AsyncDisposableStack();
      if (record.paused) return held.move();
      if (instance.quiesce) {
        // A guest with a cache of its own must run in order to write it out.
        if (frozen) held.adopt(await boot.thaw(), () => boot.freeze());
        held.use(await instance.quiesce(await boot.agent.connection()));
      }
      if (!frozen) held.adopt(await boot.freeze(), () => boot.thaw());
      return held.move();
    },
    dirtyBytes: async () => (frozen || record.paused ? 0 : (await cgroup.memory()).dirty),

    refresh: async () => (frozen || record.paused ? undefined : instance.refresh?.(spec.limits)),
    oomKills: async () =>
      instance.oomKills
        ? boot.agent
            .connection()
            .then((agent) => instance.oomKills?.(agent) ?? 0)
            .catch(() => Number.NaN)
        : cgroup.oomKills(),
    diskIsFull: async () =>
      instance.diskIsFull
        ? instance.diskIsFull(await boot.agent.connection())
        : (await site.pool.quotas.used(accountOf(site.pool, spec))) > spec.limits.disk - 4 * MiB,
  };
  return boot;
}
