/** The commands whose end is not recorded yet. */
export interface RunningCommands {
  /** `recorded` resolves once the command's row says how it ended. */
  add(command: { id: string; machineId: string; foreground: boolean; recorded: Promise<void> }): void;
  /** Undefined if it is not running. */
  recorded(id: string): Promise<void> | undefined;
  /** Resolves when the commands that a machine has now are all recorded. */
  settled(machineId: string): Promise<void>;
  keepAwake(machineId: string): boolean;
  count(machineId?: string): number;
}

export function createRunningCommands(): RunningCommands {
  type Entry = Parameters<RunningCommands["add"]>[0];
  const byId = new Map<string, Entry>();
  const byMachine = new Map<string, Set<Entry>>();
  const of = (machineId: string): Entry[] => [...(byMachine.get(machineId) ?? [])];
  return {
    add(entry) {
      const siblings = byMachine.get(entry.machineId) ?? new Set();
      byMachine.set(entry.machineId, siblings.add(entry));
      byId.set(entry.id, entry);
      void Promise.allSettled([entry.recorded]).then(() => {
        byId.delete(entry.id);
        siblings.delete(entry);
        if (siblings.size === 0) byMachine.delete(entry.machineId);
      });
    },
    recorded: (id) => byId.get(id)?.recorded,
    async settled(machineId) {
      await Promise.allSettled(of(machineId).map((entry) => entry.recorded));
    },
    keepAwake: (machineId) => of(machineId).some((entry) => entry.foreground),
    count: (machineId) => (machineId === undefined ? byId : (byMachine.get(machineId) ?? new Set())).size,
  };
}
