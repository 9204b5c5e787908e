// The socket to one agent, and the calls that are in flight on it.
import type { Duplex } from "node:stream";
import type { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import type { Method, Params } from "../../contract/guest/calls.ts";
import type { Channel, Item } from "../../contract/guest/channel.ts";
import { PROTOCOL_VERSION, ProtocolError } from "../../contract/guest/frames.ts";
import { createMultiplexer } from "../../contract/guest/multiplexer.ts";
import { MiB } from "../../contract/units.ts";
import { faultToError, misbehaved } from "./answers.ts";

export const DEADLINE_MS = 30_000;
/** Streams wait for the socket, but requests do not. An agent that leaves this much unread is not listening. */
const MAX_UNSENT_BYTES = 64 * MiB;
const OLDEST_VERSION = 1;

export interface LinkOptions {
  connect(): Duplex;
  /** Called once, when the connection ends for any reason but `close()`. */
  onClose?(reason: BerthError): void;
  /** While this is true, no call runs out of time. */
  isFrozen?(): boolean;
  /** For calls that should be quick. 30 seconds unless told. */
  deadlineMs?: number;
}

export interface Call {
  channel: Channel;
  /** The next item, which must be there. */
  next(): Promise<Item>;
  parse<T>(item: Item, schema: z.ZodType<T>): T;
  /** The next item as a message. It must come within `patience` deadlines. A failure ends the call. */
  expect<T>(schema: z.ZodType<T>, patience?: number): Promise<T>;
  [Symbol.dispose](): void;
}

export interface Link {
  open<M extends Method>(method: M, params: Params<M>, signal?: AbortSignal): Call;
  /** A call with one answer. */
  ask<M extends Method, T>(method: M, params: Params<M>, schema: z.ZodType<T>, patience?: number): Promise<T>;
  close(): void;
}

const FINISHED = new Error("the call is over");

export function openLink(options: LinkOptions): Link {
  const socket = options.connect();
  let drained: PromiseWithResolvers<void> | undefined;
  let closed = false;

  const multiplexer = createMultiplexer({
    write(bytes) {
      // The frames of one turn leave in one system call.
      if (!socket.writableCorked) {
        socket.cork();
        process.nextTick(() => socket.uncork());
      }
      socket.write(bytes);
      if (socket.writableLength > MAX_UNSENT_BYTES) socket.destroy(new Error("the agent reads nothing"));
    },
    congestion: () => (socket.writableLength > MiB ? (drained ??= Promise.withResolvers()).promise : undefined),
    onHello(version) {
      if (version >= OLDEST_VERSION && version <= PROTOCOL_VERSION) return;
      throw new ProtocolError(`a greeting in protocol version ${version}, which this server does not speak`);
    },
    closeReason: faultToError,
  });

  function drop(why: string, cause?: unknown): BerthError | undefined {
    if (closed) return undefined;
    closed = true;
    const reason = new BerthError("unavailable", `the connection to the machine's agent ended: ${why}`, {
      hint: "Try again. If it keeps happening, restart the machine.",
      cause,
    });
    socket.destroy();
    multiplexer.fail(reason);
    return reason;
  }

  function lose(why: string, cause?: unknown): void {
    const reason = drop(why, cause);
    if (reason) options.onClose?.(reason);
  }

  socket.on("data", (piece: Buffer) => {
    try {
      multiplexer.feed(piece);
    } catch (error) {
      lose(error instanceof ProtocolError ? `it sent ${error.message}` : "its bytes could not be read", error);
    }
  });
  socket.on("drain", () => {
    drained?.resolve();
    drained = undefined;
  });
  socket.on("error", (error: NodeJS.ErrnoException) => lose(error.code ?? error.message, error));
  socket.on("close", () => lose("it went away"));

  function startDeadline(method: Method, channel: Channel, patience: number): NodeJS.Timeout | undefined {
    if (patience === Infinity) return undefined;
    const total = (options.deadlineMs ?? DEADLINE_MS) * patience;
    // Counted in steps, so that the time that a machine spends frozen is left out.
    let steps = 10;
    return setInterval(() => {
      if (options.isFrozen?.() || --steps > 0) return;
      const message = `the machine's agent did not answer "${method}" within ${total / 1000} s`;
      const hint = "The machine may be short of memory or CPU. Try again, or restart it.";
      channel.close(new BerthError("deadline_exceeded", message, { hint }));
    }, total / steps);
  }

  function openChannel(method: Method, params: unknown): Channel {
    try {
      return multiplexer.open({ method, params });
    } catch (cause) {
      if (!(cause instanceof RangeError)) throw cause;
      const hint = "Pass large values in a file or on stdin.";
      throw new BerthError("too_large", `${cause.message} is too large for a machine`, { hint, cause });
    }
  }

  function open<M extends Method>(method: M, params: Params<M>, signal?: AbortSignal): Call {
    signal?.throwIfAborted();
    const channel = openChannel(method, params);
    if (signal) {
      const abort = () => channel.close(signal.reason);
      signal.addEventListener("abort", abort);
      channel.onClose(() => signal.removeEventListener("abort", abort));
    }
    const call: Call = {
      channel,
      async next() {
        const item = await channel.receive().catch((error: unknown) => {
          throw error instanceof ProtocolError ? misbehaved(error.message, error) : error;
        });
        if (!item) throw misbehaved(`no answer to "${method}"`);
        return item;
      },
      parse(item, schema) {
        const result = schema.safeParse(item.type === "message" ? item.value : undefined);
        if (!result.success) throw misbehaved(`a malformed answer to "${method}"`);
        return result.data;
      },
      async expect(schema, patience = 1) {
        const deadline = startDeadline(method, channel, patience);
        try {
          return call.parse(await call.next(), schema);
        } catch (error) {
          channel.close(FINISHED);
          throw error;
        } finally {
          clearInterval(deadline);
        }
      },
      [Symbol.dispose]: () => channel.close(FINISHED),
    };
    return call;
  }

  return {
    open,
    async ask(method, params, schema, patience) {
      using call = open(method, params);
      return await call.expect(schema, patience);
    },
    close: () => void drop("the server closed it"),
  };
}

/** Sends `content` while it waits for the answer, since the agent may refuse before it has read everything. */
export async function upload<T>(
  call: Call,
  content: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  schema: z.ZodType<T>,
): Promise<T> {
  using _call = call;
  const { channel } = call;
  void (async () => {
    for await (const piece of content) await channel.write(piece);
    channel.end();
  })().catch((error: Error) => {
    // If the agent closed the channel, its answer says why. Otherwise the source failed, and so does the call.
    if (!channel.closed()) channel.close(error);
  });
  return await call.expect(schema, Infinity);
}

/** Runs `items` as a stream that ends its call however it is left, also before its first item or during a wait. */
export function streamOf<T>(call: Call, items: AsyncGenerator<T, void>): AsyncIterableIterator<T> {
  const stream: AsyncIterableIterator<T> = {
    [Symbol.asyncIterator]: () => stream,
    async next() {
      try {
        const result = await items.next();
        if (result.done) call[Symbol.dispose]();
        return result;
      } catch (error) {
        call[Symbol.dispose]();
        if (error === FINISHED) return { done: true, value: undefined };
        throw error;
      }
    },
    return() {
      call[Symbol.dispose]();
      return items.return();
    },
  };
  return stream;
}
