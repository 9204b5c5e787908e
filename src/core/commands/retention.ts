import type { LogSummary } from "../../host/interface/commands.ts";
import { deleteInBatches } from "../../store/batches.ts";
import type { Core } from "../core.ts";
import { fileAttempts } from "../tasks/attempts.ts";
import { runningIds } from "./elsewhere.ts";

const BATCH = 2000;

/** The logs that are too old, and the oldest of the rest until they fit in `space` bytes. */
export function logsToDrop(logs: LogSummary[], limits: { oldest: number; space: number }): LogSummary[] {
  let total = 0;
  return logs
    .toSorted((a, b) => b.modifiedAt - a.modifiedAt)
    .filter((log) => {
      total += log.bytes;
      return log.modifiedAt < limits.oldest || total > limits.space;
    });
}

export async function expiredLogs(core: Core): Promise<LogSummary[]> {
  // The end of each one's output is kept with its task first.
  await fileAttempts(core);
  const { commandRetention, commandLogSpace } = core.settings;
  const logs = await core.host.commands.listLogs();
  const running = new Set(await runningIds(core));
  const ended = logs.filter((log) => !running.has(log.id));
  return logsToDrop(ended, { oldest: Date.now() - commandRetention * 1000, space: commandLogSpace });
}

/** A run that a key still points to keeps its row, so that it is never repeated. */
export async function forgetOldCommands(core: Core): Promise<void> {
  const old = core.db
    .selectFrom("commands")
    .select("id")
    .where("endedAt", "<", Date.now() - core.settings.commandRetention * 1000)
    .where("id", "not in", core.db.selectFrom("commandKeys").select("commandId"))
    .where("id", "not in", core.db.selectFrom("unfiledCommands").select("commandId"))
    .where("id", "not in", core.db.selectFrom("onceRuns").select("commandId").where("commandId", "is not", null))
    .limit(BATCH);
  await deleteInBatches(core.db.deleteFrom("commands").where("id", "in", old));
}
