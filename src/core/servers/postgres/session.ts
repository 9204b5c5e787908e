// A server's one lasting connection to PostgreSQL. All that it holds, it holds for as long as this session lives.
import { BerthError } from "../../../contract/errors.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import type { Store } from "../../../store/store.ts";

/** A server gives up after this part of the time that the database gives it, so it has stopped before another takes over. */
const OWN_SHARE = 0.8;

export interface Session extends AsyncDisposable {
  /** Statements run in the order given. Any failure loses the session, and nothing is answered after that. */
  query<Row extends object>(text: string, values?: unknown[]): Promise<Row[]>;
  onNotification(listener: (payload: string) => void): void;
}

export interface SessionOptions {
  store: Store;
  /** The database ends the session once it has heard nothing for this long. */
  lapseMs: number;
  /** Must stop this server at once, as others are about to take over its work. */
  onLost: (error: BerthError) => void;
}

export async function openSession({ store, lapseMs, onLost }: SessionOptions): Promise<Session> {
  if (!store.postgres)
    throw new BerthError("unsupported", "servers can share only PostgreSQL", { hint: "set BERTH_DATABASE_URL" });
  const client = await store.postgres.connect();
  try {
    // Unlike a keep-alive, this also ends the session of a process that is frozen while its kernel still answers.
    const ms = Math.ceil(lapseMs);
    await client.query(`set idle_session_timeout = ${ms}; set tcp_user_timeout = ${ms}`);
    // What is written here means nothing after the database's own crash, which ends every session.
    await client.query("set synchronous_commit = off");
  } catch (cause) {
    await client.end();
    throw new BerthError("unsupported", `the database cannot watch over servers: ${messageOf(cause)}`, {
      hint: "use PostgreSQL 14 or later, with no pooler in between but one in session mode",
      cause,
    });
  }

  let over = false;
  let watchdog: NodeJS.Timeout | undefined;
  let tail: Promise<unknown> = Promise.resolve();
  const never = new Promise<never>(() => undefined);

  function close(): Promise<void> {
    over = true;
    clearTimeout(watchdog);
    return client.end();
  }
  function lose(cause: unknown): Promise<never> {
    if (over) return never;
    const message = `this server lost its session with the database: ${messageOf(cause)}`;
    onLost(new BerthError("unavailable", message, { hint: "start it again; the others carry on meanwhile", cause }));
    void close();
    return never;
  }
  /** Counted from the question, since the database's own count began no earlier. */
  function heardAfter(askedAt: number): void {
    clearTimeout(watchdog);
    const leftMs = askedAt + OWN_SHARE * lapseMs - performance.now();
    watchdog = setTimeout(() => void lose(new Error("it has not answered in time")), leftMs).unref();
  }
  heardAfter(performance.now());
  client.on("error", (error) => void lose(error)).on("end", () => void lose(new Error("it was closed")));

  return {
    query<Row extends object>(text: string, values?: unknown[]) {
      const rows = tail.then(async () => {
        const askedAt = performance.now();
        const result = await client.query<Row>(text, values).catch(lose);
        if (over) return never;
        heardAfter(askedAt);
        return result.rows;
      });
      tail = rows;
      return rows;
    },
    onNotification: (listener) => void client.on("notification", ({ payload = "" }) => over || listener(payload)),
    [Symbol.asyncDispose]: close,
  };
}
