// What becomes of a call when its connection breaks.
import { hash } from "node:crypto";
import type { z } from "zod";
import { within } from "../../../lib/waiting.ts";
import { HostOutcomeUnknownError, HostUnreachableError } from "../../interface/reach.ts";
import { REMEMBER_MS } from "../wire/protocol.ts";
import { beginExchange, type Exchange, type Prepared } from "./exchange.ts";
import type { Connection, Link } from "./link.ts";

/** A call that breaks each connection that carries it must not be sent for ever. */
const TRIES = 5;

export interface Calls {
  /** For what changes nothing. The caller disposes of the exchange. */
  open<T>(call: Prepared, schema: z.ZodType<T>): Promise<[T, Exchange]>;
  /** For what cannot outlive its connection. The caller disposes of the exchange. */
  once<T>(call: Prepared, schema: z.ZodType<T>, on?: Connection): Promise<[T, Exchange]>;
  change<T>(call: Prepared, schema: z.ZodType<T>): Promise<T>;
  take<T>(call: Prepared, schema: z.ZodType<T>): Promise<T>;
}

/** Sent again under its id to the same process, a call is not done again. */
interface Sent {
  id: number;
  incarnation: string;
}

export function createCalls(link: Link): Calls {
  const unclaimed = new Map<string, Sent>();
  let lastId = 0;

  const unknown = (call: Prepared, why: string): Error => new HostOutcomeUnknownError(link.label, call.name, why);

  async function open<T>(call: Prepared, schema: z.ZodType<T>): Promise<[T, Exchange]> {
    for (let tries = 1; ; tries++) {
      const connection = await within(link.connection(), undefined, call.signal);
      if (!connection || call.signal?.aborted) throw call.signal?.reason;
      const exchange = beginExchange(connection, ++lastId, call, "read");
      try {
        return [await exchange.answer(schema), exchange];
      } catch (error) {
        if (!(error instanceof HostUnreachableError) || tries === TRIES) throw error;
      }
    }
  }

  async function once<T>(call: Prepared, schema: z.ZodType<T>, on?: Connection): Promise<[T, Exchange]> {
    const connection = on ?? (await link.connection());
    if (connection.isLost()) throw await connection.lost;
    const exchange = beginExchange(connection, ++lastId, call, "once");
    try {
      return [await exchange.answer(schema), exchange];
    } catch (error) {
      throw error instanceof HostUnreachableError ? unknown(call, "the connection was lost") : error;
    }
  }

  async function carry<T>(call: Prepared, schema: z.ZodType<T>, sent: Sent, first: Connection): Promise<T> {
    for (let tries = 1, connection = first; ; tries++) {
      try {
        using exchange = beginExchange(connection, sent.id, call, "keep");
        return await exchange.answer(schema);
      } catch (error) {
        if (!(error instanceof HostUnreachableError)) throw error;
      }
      // By the wall clock, which also counts the time for which this process was stopped.
      const lostAt = Date.now();
      const [next] = await Promise.allSettled([link.connection()]);
      if (next.status === "rejected" || tries === TRIES || Date.now() - lostAt > REMEMBER_MS / 2)
        throw unknown(call, "the connection was lost");
      if (next.value.identity.incarnation !== sent.incarnation) throw unknown(call, "its process was restarted");
      connection = next.value;
    }
  }

  const fresh = ({ identity }: Connection): Sent => ({ id: ++lastId, incarnation: identity.incarnation });

  async function take<T>(call: Prepared, schema: z.ZodType<T>): Promise<T> {
    const connection = await link.connection();
    const key = hash("sha256", call.packet);
    const earlier = unclaimed.get(key);
    unclaimed.delete(key);
    const sent = earlier?.incarnation === connection.identity.incarnation ? earlier : fresh(connection);
    try {
      return await carry(call, schema, sent, connection);
    } catch (error) {
      if (!(error instanceof HostOutcomeUnknownError)) throw error;
      // What the old process held is gone with it, whether or not it was taken.
      const now = link.current();
      if (now && now.identity.incarnation !== sent.incarnation) return take(call, schema);
      unclaimed.set(key, sent);
      setTimeout(() => unclaimed.get(key) === sent && unclaimed.delete(key), REMEMBER_MS).unref();
      throw new HostUnreachableError(link.label, "the connection was lost");
    }
  }

  return {
    open,
    once,
    take,
    async change(call, schema) {
      if (call.upload || call.callbacks.length > 0) {
        const [answer, exchange] = await once(call, schema);
        exchange[Symbol.dispose]();
        return answer;
      }
      const connection = await link.connection();
      return carry(call, schema, fresh(connection), connection);
    },
  };
}
