import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { describePostgres, withStrictTls } from "./address.ts";
import { explain, isAboutTls, isPassing } from "./errors.ts";

const POOL_SIZE = 8;
/** A restart that is shorter than this fails only what was under way. */
const RECONNECT_MS = 5000;
const CONNECT_MS = 15_000;

export interface Connections {
  name: string;
  /** Runs `first` on a connection of the pool, which the caller then releases. It may be run again on another. */
  take<T>(askedAt: number, first: (client: pg.PoolClient) => Promise<T>): Promise<[pg.PoolClient, T]>;
  /** One outside the pool, for what needs a session. The caller ends it. */
  connect(): Promise<pg.Client>;
  end(): Promise<void>;
}

/** The next query on a broken connection reports it. With no listener, the event would end the process. */
const leaveToNextQuery = (): void => undefined;

/** With no `answerMs`, a query may take any time. */
export function openConnections(url: string, answerMs?: number): Connections {
  const name = describePostgres(url);
  const settings: pg.ClientConfig = {
    connectionString: withStrictTls(url),
    fallback_application_name: "berth",
    connectionTimeoutMillis: CONNECT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    query_timeout: answerMs,
  };
  const pool = new pg.Pool({ ...settings, max: POOL_SIZE, idleTimeoutMillis: 60_000 });
  pool.on("error", leaveToNextQuery).on("connect", (client) => client.on("error", leaveToNextQuery));
  let gaveUp: { at: number; error: unknown } | undefined;

  return {
    name,
    async take(askedAt, first) {
      // Otherwise each query in the queue would wait its own time, and the queue would outlast the outage.
      if (gaveUp && gaveUp.at > askedAt) throw explain(name, gaveUp.error);
      for (const began = performance.now(); ; await sleep(100)) {
        let client: pg.PoolClient | undefined;
        try {
          client = await pool.connect();
          const result = await first(client);
          gaveUp = undefined;
          return [client, result];
        } catch (error) {
          client?.release(true);
          if (!isPassing(error) || isAboutTls(error)) throw explain(name, error);
          // Once an outage is known, one try is enough.
          if (!gaveUp && performance.now() - began < RECONNECT_MS && !pool.ending) continue;
          gaveUp = { at: performance.now(), error };
          throw explain(name, error);
        }
      }
    },
    async connect() {
      const client = new pg.Client(settings).on("error", leaveToNextQuery);
      await client.connect().catch((error: unknown) => Promise.reject(explain(name, error)));
      return client;
    },
    end: () => pool.end(),
  };
}
