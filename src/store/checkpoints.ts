// Folds SQLite's journal into the database on another thread. Left to itself, SQLite does that in whichever commit fills
// the journal, and waits there for the disk.
import type { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { Worker } from "node:worker_threads";

/** In pages. Only a checkpoint that no write overtakes lets the journal start over, so at `most` a commit does the rest. */
export const JOURNAL = { due: 2000, most: 10_000 };
const WRITES_PER_LOOK = 16;

// As text, so that no bundle needs a file beside it. `mode=rw` keeps it from making a database that has been removed.
const THREAD = `
const { DatabaseSync } = process.getBuiltinModule("node:sqlite");
const { parentPort, workerData } = process.getBuiltinModule("node:worker_threads");
parentPort.on("message", (wanted) => {
  if (!wanted) return parentPort.close();
  const database = new DatabaseSync(new URL(workerData + "?mode=rw"));
  try {
    database.exec("pragma synchronous = normal; pragma wal_checkpoint(passive)");
  } finally {
    database.close();
  }
  parentPort.postMessage("done");
});`;

/** Before 3.51.3, a checkpoint that raced with another connection's write could damage the database. */
export const mayCheckpointAside = (version = process.versions.sqlite ?? ""): boolean =>
  version.localeCompare("3.51.3", "en", { numeric: true }) >= 0;

export interface Checkpoints {
  afterWrite(): void;
  close(): void;
}

/** The thread is started when it is first needed, which a short-lived program never comes to. */
export function checkpointAside(database: DatabaseSync, path: string): Checkpoints {
  database.exec(`pragma wal_autocheckpoint = ${JOURNAL.most}`);
  let thread: Worker | undefined;
  let busy = false;
  let writes = 0;

  function start(): Worker {
    const started = new Worker(THREAD, { eval: true, workerData: pathToFileURL(path).href, execArgv: [] });
    started.on("message", () => (busy = false));
    // Nothing is lost: SQLite goes on in its own way, and the commit that meets the same fault reports it.
    started.on("error", () => setTimeout(() => ([thread, busy] = [undefined, false]), 10_000).unref());
    started.unref();
    return started;
  }

  return {
    afterWrite() {
      if (++writes < WRITES_PER_LOOK || busy || database.isTransaction) return;
      writes = 0;
      const { log, checkpointed } = database.prepare("pragma wal_checkpoint(noop)").get() ?? {};
      if (Number(log) - Number(checkpointed) < JOURNAL.due) return;
      busy = true;
      thread ??= start();
      thread.postMessage(true);
    },
    close: () => thread?.postMessage(false),
  };
}
