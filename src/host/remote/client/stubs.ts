// Makes an object's methods from a table of ways.
import { z } from "zod";
import type { ConnectionHandler, GuestListener } from "../../interface/guest.ts";
import { checked } from "../wire/packets.ts";
import { Arrived, Offer, type Request } from "../wire/protocol.ts";
import { isWay, type Way, waysIn } from "../wire/ways.ts";
import type { Calls } from "./calls.ts";
import { type Exchange, type Prepared, prepare } from "./exchange.ts";
import { admitSocket, claimSocket } from "./sockets.ts";

const Anything = z.unknown();
const Constants = z.record(z.string(), Anything);
const Listening = z.object({ port: z.int().optional(), path: z.string().optional() });

/** Whose methods they are, if not the host's own. */
interface Owner {
  via?: Request["via"];
  held?: Exchange;
}

/** Checks all the constants that a host sent, and then sets them on `object`. */
export function setConstants(object: object, table: object, sent: Record<string, unknown>): void {
  const values = waysIn(table).flatMap(([path, way]) =>
    way.kind === "constant" ? [{ path, value: checked(way.schema, sent[path.join(".")]) }] : [],
  );
  for (const { path, value } of values) {
    const parent = path.slice(0, -1).reduce<object>((part, name) => Reflect.get(part, name), object);
    Reflect.set(parent, path.at(-1) ?? "", value);
  }
}

/** Opens at its first read. Unlike a generator, it can be left during a wait. */
function lazily<T>(open: () => Promise<AsyncIterableIterator<T>>): AsyncIterableIterator<T> {
  let opening: ReturnType<typeof open> | undefined;
  const iterator: AsyncIterableIterator<T> = {
    [Symbol.asyncIterator]: () => iterator,
    next: async () => (await (opening ??= open())).next(),
    async return() {
      await Promise.allSettled([opening?.then((items) => items.return?.())]);
      return { done: true, value: undefined };
    },
  };
  return iterator;
}

async function listen(calls: Calls, call: Prepared, onConnection: ConnectionHandler): Promise<GuestListener> {
  const [{ port, path }, exchange] = await calls.once(call, Listening);
  async function accept(): Promise<void> {
    for await (const { offer, peer } of exchange.items(Arrived))
      admitSocket(exchange.connection, offer, (socket) => onConnection(socket, peer));
  }
  // However it ends, the caller has one thing to learn: that nothing listens any more.
  return { port, path, close: () => exchange[Symbol.dispose](), closed: accept().catch(() => undefined) };
}

async function hold(calls: Calls, call: Prepared, table: object): Promise<AsyncDisposable> {
  const [constants, held] = await calls.once(call, Constants);
  const handle = {
    ...stubsOf(calls, table, { held }),
    async [Symbol.asyncDispose]() {
      using _held = held;
      // A host that cannot be told lets go when it finds the connection lost.
      if (held.connection.isLost()) return;
      const release = prepare({ path: [], args: [], on: held.id }, undefined);
      (await calls.once(release, Anything, held.connection))[1][Symbol.dispose]();
    },
  };
  setConstants(handle, table, constants);
  return handle;
}

function stubOf(calls: Calls, way: Way, path: string[], { via, held }: Owner): unknown {
  const callWith = (args: unknown[]): Prepared =>
    prepare({ path, args, via, on: held?.id }, "reports" in way ? way.reports : undefined);
  const open = <T>(args: unknown[], schema: z.ZodType<T>): Promise<[T, Exchange]> =>
    held ? calls.once(callWith(args), schema, held.connection) : calls.open(callWith(args), schema);
  async function ask(args: unknown[], schema: z.ZodType): Promise<unknown> {
    const [answer, exchange] = await open(args, schema);
    exchange[Symbol.dispose]();
    return answer;
  }
  const items = async (args: unknown[], schema: z.ZodType) => (await open(args, Anything))[1].items(schema);

  switch (way.kind) {
    case "read":
      return (...args: unknown[]) => ask(args, way.schema);
    case "change":
    case "take": {
      const { kind, schema } = way;
      return async (...args: unknown[]) => (held ? ask(args, schema) : calls[kind](callWith(args), schema));
    }
    case "stream":
      return (...args: unknown[]) => lazily(() => items(args, way.schema));
    case "opened":
      return (...args: unknown[]) => items(args, way.schema);
    case "socket":
      return async (...args: unknown[]) => {
        const [offer, exchange] = await open(args, Offer);
        using _exchange = exchange;
        const signal = args.find((arg) => arg instanceof AbortSignal);
        return claimSocket(exchange.connection, offer, signal);
      };
    case "listener":
      return async (target: unknown, onConnection: ConnectionHandler) =>
        listen(calls, callWith([target]), onConnection);
    case "view":
      return async (...args: unknown[]) => {
        await ask(args, Anything);
        return stubsOf(calls, way.table, { via: { path, args } });
      };
    case "handle":
      return async (...args: unknown[]) => hold(calls, callWith(args), way.table);
    default:
      // Constants and news are filled in by whoever has them.
      return undefined;
  }
}

export function stubsOf(calls: Calls, table: object, owner: Owner = {}, path: string[] = []): object {
  return Object.fromEntries(
    Object.entries(table).map(([name, entry]: [string, object]) => [
      name,
      isWay(entry) ? stubOf(calls, entry, [...path, name], owner) : stubsOf(calls, entry, owner, [...path, name]),
    ]),
  );
}
