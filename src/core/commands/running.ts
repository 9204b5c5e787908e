import { type Peers, topic } from "../servers/peers.ts";

const NUDGE = topic<string>("nudge");
const CHANGED = topic<string>("command-changed");
/** A server can die between recording an end and telling of it. */
const LOOK_AGAIN_MS = 2000;

/** The commands that this server follows, and whose end is not recorded yet. elsewhere.ts speaks of all servers'. */
export interface RunningCommands {
  /** `recorded` resolves once the command's row says how it ended. */
  add(command: { id: string; machineId: string; foreground: boolean; recorded: Promise<void> }): void;
  /** Undefined if it is not running. */
  recorded(id: string): Promise<void> | undefined;
  /** Resolves when the commands that a machine has now are all recorded, or at rest in its saved memory. */
  settled(machineId: string): Promise<void>;
  keepAwake(machineId: string): boolean;
  ids(machineId?: string): string[];
  count(): number;
  /** Resolves when the row of a command that another server follows is worth another look. */
  news(id: string): Promise<void>;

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

export function createRunningCommands(peers: Peers): RunningCommands {
  const byId = new Map<string, Entry>();
  const byMachine = new Map<string, Set<Entry>>();
  const of = (machineId: string): Entry[] => [...(byMachine.get(machineId) ?? [])];
  const awaited = new Map<string, { promise: Promise<void>; wake(): void }>();

  const nudgeHere = (machineId: string): void => of(machineId).forEach((entry) => fire(entry, "nudged"));
  function nudge(machineId: string): void {
    nudgeHere(machineId);
    peers.tell(NUDGE, machineId);
  }
  function announce(id: string): void {
    awaited.get(id)?.wake();
    peers.tell(CHANGED, id);
  }
  peers.on(NUDGE, nudgeHere);
  peers.on(CHANGED, (id) => awaited.get(id)?.wake());

  return {
    add(entry) {
      const siblings = byMachine.get(entry.machineId) ?? new Set();
      byMachine.set(entry.machineId, siblings.add(entry));
      byId.set(entry.id, entry);
      void Promise.allSettled([entry.recorded]).then(() => {
        byId.delete(entry.id);
        siblings.delete(entry);
        if (siblings.size === 0) byMachine.delete(entry.machineId);
        announce(entry.id);
      });
    },
    recorded: (id) => byId.get(id)?.recorded,
    async settled(machineId) {
      const waits = of(machineId).map((entry) => Promise.race([entry.recorded, next(entry, "resting")]));
      nudge(machineId);
      await Promise.allSettled(waits);
    },
    keepAwake: (machineId) => of(machineId).some((entry) => entry.foreground),
    ids: (machineId) => (machineId === undefined ? [...byId.keys()] : of(machineId).map(({ id }) => id)),
    count: () => byId.size,
    news(id) {
      const known = awaited.get(id);
      if (known) return known.promise;
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(wake, LOOK_AGAIN_MS).unref();
      function wake(): void {
        clearTimeout(timer);
        awaited.delete(id);
        resolve();
      }
      awaited.set(id, { promise, wake });
      return promise;
    },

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
    noteMoved(id) {
      fire(byId.get(id), "moved");
      announce(id);
    },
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
