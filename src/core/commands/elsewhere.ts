// A command is followed by one server, and can be asked about through any. The others go by its row.
import { within } from "../../lib/waiting.ts";
import type { Core } from "../core.ts";
import { keepsCommand } from "../live/kept-commands.ts";
import { liveMachines } from "../machines/rows.ts";
import { isAlone } from "../servers/peers.ts";

const unended = ({ db }: Core) => db.selectFrom("commands").select("id").where("endedAt", "is", null);
const isKnownHere = (core: Core, id: string): boolean => isAlone(core) || core.commands.recorded(id) !== undefined;

export async function isRunning(core: Core, id: string): Promise<boolean> {
  if (isKnownHere(core, id)) return core.commands.recorded(id) !== undefined;
  return (await unended(core).where("id", "=", id).executeTakeFirst()) !== undefined;
}

export async function runningIds(core: Core, machineId?: string): Promise<string[]> {
  if (isAlone(core)) return core.commands.ids(machineId);
  const rows = await (machineId ? unended(core).where("machineId", "=", machineId) : unended(core)).execute();
  return rows.map(({ id }) => id);
}

/** Resolves once its row says how it ended, or after `timeoutMs`, or when `signal` fires. */
export async function untilRecorded(core: Core, id: string, timeoutMs?: number, signal?: AbortSignal): Promise<void> {
  let waiting = true;
  async function watch(): Promise<void> {
    while (waiting) {
      if (isKnownHere(core, id)) return core.commands.recorded(id);
      // Taken before the look, so that an end after it is not missed.
      const news = core.commands.news(id);
      if (!(await isRunning(core, id))) return;
      await news;
    }
  }
  try {
    await within(watch(), timeoutMs, signal);
  } finally {
    waiting = false;
  }
}

/** True when its log may have grown in another boot, and false once it has ended. */
export async function mayHaveMoved(core: Core, id: string): Promise<boolean> {
  if (isKnownHere(core, id)) return core.commands.moved(id);
  const news = core.commands.news(id);
  // If the database is away, the reader's next step says so.
  if (!(await isRunning(core, id).catch(() => false))) return false;
  await news;
  return true;
}

/** Resolves when the commands that a machine has now are all recorded, or at rest in its saved memory. */
export async function commandsSettled(core: Core, machineId: string): Promise<void> {
  await core.commands.settled(machineId);
  if (isAlone(core)) return;
  const machine = await liveMachines(core.db).where("id", "=", machineId).executeTakeFirst();
  for (const id of await runningIds(core, machineId)) if (!keepsCommand(machine, id)) await untilRecorded(core, id);
}
