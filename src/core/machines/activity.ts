/** Counters that only rise, as the host reports them. */
export interface Counters {
  generation: number;
  cpuSeconds: number;
  trafficBytes: number;
}

/** Below these, a machine is only ticking over: timers, health checks and keep-alives. */
const BUSY_CORES = 0.05;
const BUSY_BYTES_PER_SECOND = 1024;

function showsWork(before: Counters, after: Counters, seconds: number): boolean {
  return (
    after.generation !== before.generation ||
    after.cpuSeconds - before.cpuSeconds > BUSY_CORES * seconds ||
    after.trafficBytes - before.trafficBytes > BUSY_BYTES_PER_SECOND * seconds
  );
}

/** When each machine was last at work, as far as this server has seen. After a restart, every machine counts as just used. */
export interface Activity {
  /** It is not idle until this is disposed. */
  use(machineId: string): Disposable;
  inUse(machineId: string): boolean;
  allInUse(): string[];
  knows(machineId: string): boolean;
  /** Something happened, by default just now. */
  touch(machineId: string, secondsAgo?: number): void;
  observe(machineId: string, counters: Counters): void;
  idleSeconds(machineId: string): number;
  forget(machineId: string): void;
}

export function createActivity(now: () => number = () => performance.now()): Activity {
  const machines = new Map<string, { uses: number; activeAt: number; seen?: { counters: Counters; at: number } }>();
  function of(machineId: string) {
    const entry = machines.get(machineId) ?? { uses: 0, activeAt: now() };
    machines.set(machineId, entry);
    return entry;
  }
  return {
    use(machineId) {
      const entry = of(machineId);
      const hold = new DisposableStack();
      entry.uses++;
      hold.defer(() => {
        entry.uses--;
        entry.activeAt = now();
      });
      return hold;
    },
    inUse: (machineId) => (machines.get(machineId)?.uses ?? 0) > 0,
    allInUse: () => [...machines].flatMap(([machineId, { uses }]) => (uses > 0 ? machineId : [])),
    knows: (machineId) => machines.has(machineId),
    touch(machineId, secondsAgo = 0) {
      const entry = of(machineId);
      entry.activeAt = Math.max(entry.activeAt, now() - secondsAgo * 1000);
    },
    observe(machineId, counters) {
      const entry = of(machineId);
      const { seen } = entry;
      if (!seen || showsWork(seen.counters, counters, (now() - seen.at) / 1000)) entry.activeAt = now();
      entry.seen = { counters, at: now() };
    },
    idleSeconds: (machineId) => (of(machineId).uses > 0 ? 0 : (now() - of(machineId).activeAt) / 1000),
    forget: (machineId) => void machines.delete(machineId),
  };
}
