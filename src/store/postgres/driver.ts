// Core is written for one writer at a time. Here every write, of every server, is made under one lock. So a transaction
// sees nothing change under it and is never run twice, and rows become visible in the order of their numbers.
import {
  type CompiledQuery,
  type DatabaseConnection,
  type Dialect,
  type Driver,
  PostgresAdapter,
  PostgresIntrospector,
  type QueryResult,
} from "kysely";
import type pg from "pg";
import { CommitInDoubt } from "../in-doubt.ts";
import { Compiler } from "./compiler.ts";
import type { Connections } from "./connections.ts";
import { explain, isPassing } from "./errors.ts";
import { createOrder, type Place } from "./order.ts";
import { RESULT_TYPES, toParameter } from "./values.ts";

/** In milliseconds, and 0 for none. */
export interface Limits {
  /** How long a server that has stopped in mid-transaction can hold up the others. */
  idle: number;
  lock: number;
}

const BEGIN_READING = "begin isolation level repeatable read read only";
// Read committed, since a snapshot of any stricter level would be taken before the lock is had.
const beginWriting = ({ idle, lock }: Limits): string => `begin isolation level read committed;
  set local idle_in_transaction_session_timeout = ${idle}; set local lock_timeout = ${lock};
  select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off';
  select pg_advisory_xact_lock(${0x62657274}, 1)`;

const onlyReads = (sql: string): boolean =>
  /^\s*(select|with)\b/i.test(sql) && !/\b(insert|update|delete)\b/i.test(sql);

async function send<Row>(client: pg.PoolClient, { sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
  const result = await client.query({ text: sql, values: parameters.map(toParameter), types: RESULT_TYPES });
  const rows = result.rows as Row[];
  return result.command === "SELECT" ? { rows } : { rows, numAffectedRows: BigInt(result.rowCount ?? 0) };
}

/** One query or one transaction. It has a real connection only once its turn has come. */
class Turn implements DatabaseConnection {
  readonly #askedAt = performance.now();
  readonly #connections: Connections;
  readonly #limits: Limits;
  readonly place: Place;
  #client: pg.PoolClient | undefined;
  #broken = false;

  constructor(connections: Connections, limits: Limits, place: Place) {
    this.#connections = connections;
    this.#limits = limits;
    this.place = place;
  }

  async begin(readOnly: boolean): Promise<pg.PoolClient> {
    await (readOnly ? this.place.read() : this.place.write());
    const begin = readOnly ? BEGIN_READING : beginWriting(this.#limits);
    [this.#client] = await this.#connections.take(this.#askedAt, (client) => client.query(begin));
    return this.#client;
  }

  async commit(): Promise<void> {
    const client = this.#client;
    if (!client) throw new Error("there is no transaction to commit");
    const { command } = await client.query("commit").catch(async (error: unknown) => {
      const { name } = this.#connections;
      if (!isPassing(error)) throw explain(name, error);
      this.#broken = true;
      await this.rollback();
      // Whoever has the lock again has outlived that transaction, so the caller's next read tells how it ended.
      await Promise.allSettled([this.begin(false)]);
      throw new CommitInDoubt(name, error);
    });
    this.#client = undefined;
    client.release();
    if (command !== "COMMIT") throw new Error("the transaction was undone, since a statement in it failed");
  }

  /** Closing a connection rolls back too, so this cannot fail and hide why it was called. */
  async rollback(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    if (!this.#broken) await client?.query("rollback").catch(() => (this.#broken = true));
    client?.release(this.#broken);
  }

  #sendOn<Row>(client: pg.PoolClient, query: CompiledQuery): Promise<QueryResult<Row>> {
    return send<Row>(client, query).catch((error: unknown) => {
      this.#broken ||= isPassing(error);
      throw explain(this.#connections.name, error);
    });
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    if (this.#client) return this.#sendOn(this.#client, query);
    if (onlyReads(query.sql)) {
      await this.place.read();
      const [client, result] = await this.#connections.take(this.#askedAt, (each) => send<Row>(each, query));
      client.release();
      return result;
    }
    try {
      const result = await this.#sendOn<Row>(await this.begin(false), query);
      await this.commit();
      return result;
    } finally {
      await this.rollback();
    }
  }

  streamQuery(): never {
    throw new Error("results are read in pages, and not streamed");
  }
}

function createDriver(connections: Connections, limits: Limits): Driver {
  const nextPlace = createOrder();
  return {
    init: async () => undefined,
    acquireConnection: async () => new Turn(connections, limits, nextPlace()),
    async beginTransaction(turn: Turn, { accessMode }) {
      await turn.begin(accessMode === "read only");
    },
    commitTransaction: (turn: Turn) => turn.commit(),
    rollbackTransaction: (turn: Turn) => turn.rollback(),
    releaseConnection: (turn: Turn) => turn.rollback().then(() => turn.place.leave()),
    destroy: () =>
      nextPlace()
        .write()
        .then(() => connections.end()),
  };
}

export function postgresDialect(connections: Connections, limits: Limits): Dialect {
  return {
    createDriver: () => createDriver(connections, limits),
    createQueryCompiler: () => new Compiler(),
    createAdapter: () => new PostgresAdapter(),
    createIntrospector: (db) => new PostgresIntrospector(db),
  };
}
