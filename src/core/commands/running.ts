/** The commands whose end is not recorded yet. */
export interface RunningCommands {
  /** `recorded` resolves once the command's row says how it ended. */
  add(command: { id: string; machineId: string; foreground: boolean; recorded: Promise<void> }): void;
  /** Undefined if it is not running. */
  recorded(id: string): Promise<void> | undefined;
  /** Resolves when the commands that a machine has now are all recorded, or at rest in its saved memory. */
  settled(machineId: string): Promise<void>;
  keepAwake(machineId: string): boolean;
  count(machineId?: string): number;

  /** The result, if it is called, waits for the first `nudge` from now on. The command is at rest meanwhile. */
  rest(id: string): () => Promise<void>;
  /** The machine's saved memory may have been loaded, or dropped. */
  nudge(machineId: string): void;
  noteMoved(id: string): void;
  /** True when it next carries on in another boot, and false if it ends first. */
  moved(id: string): Promise<boolean>;
}

type Signal = "nudged" | "resting" | "moved";
type Entry = Parameters<RunningCommands["add"]>[0] & Partial<Record<Signal, PromiseWithResolvers<void>>>;

const next = (entry: Entry, signal: Signal): Promise<void> => (entry[signal] ??= Promise.withResolvers()).promise;

function fire(entry: Entry | undefined, signal: Signal): void {
  entry?.[signal]?.resolve();
  delete entry?.[signal];
}

export function createRunningCommands(): RunningCommands {
  const byId = new Map<string, Entry>();
  const byMachine = new Map<string, Set<Entry>>();
  const of = (machineId: string): Entry[] => [...(byMachine.get(machineId) ?? [])];
  const nudge = (machineId: string): void => of(machineId).forEach((entry) => fire(entry, "nudged"));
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
      const waits = of(machineId).map((entry) => Promise.race([entry.recorded, next(entry, "resting")]));
      nudge(machineId);
      await Promise.allSettled(waits);
    },
    keepAwake: (machineId) => of(machineId).some((entry) => entry.foreground),
    count: (machineId) => (machineId === undefined ? byId : (byMachine.get(machineId) ?? new Set())).size,

    rest(id) {
      const entry = byId.get(id);
      const nudged = entry && next(entry, "nudged");
      return async () => {
        // If it was nudged already, it is about to look again.
        if (entry?.nudged) fire(entry, "resting");
        await nudged;
      };
    },
    nudge,
    noteMoved: (id) => fire(byId.get(id), "moved"),
    async moved(id) {
      const entry = byId.get(id);
      if (!entry) return false;
      return Promise.race([
        next(entry, "moved").then(() => true),
        Promise.allSettled([entry.recorded]).then(() => false),
      ]);
    },
  };
}
