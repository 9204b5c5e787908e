// Answers the host's calls on one byte stream.
import { BerthError } from "../contract/errors.ts";
import type { Fault, Method, Params, Result } from "../contract/guest/calls.ts";
import type { Channel } from "../contract/guest/channel.ts";
import { createMultiplexer } from "../contract/guest/multiplexer.ts";
import { KiB, MiB } from "../contract/units.ts";
import type { Descriptor } from "./linux/descriptor.ts";

export type Handlers = { [M in Method]: (params: Params<M>, channel: Channel) => Result<M> | Promise<Result<M>> };

/** These end their own side of the channel, so no answer can follow. */
const RAW_STREAMS: Method[] = ["dial", "accept"];
const CLOSED = new Error("the call was closed");
const MAX_BACKLOG_BYTES = 128 * KiB;

const COLLECT_EVERY_BYTES = 4 * MiB;
let movedBytes = 0;

/** The engine sizes its heap by the host's memory, and would let spent buffers fill a small machine. */
function noteMoved(bytes: number): void {
  movedBytes += bytes;
  if (movedBytes < COLLECT_EVERY_BYTES) return;
  movedBytes = 0;
  Bun.gc(true);
}

function toFault(error: unknown): Fault {
  const message = (error instanceof Error ? error.message : String(error)).slice(0, 8192);
  if (error instanceof BerthError) return { code: error.code, message, hint: error.hint, field: error.field };
  return { code: "guest_error", message, hint: "Try again. If it keeps happening, restart the machine." };
}

async function answer<M extends Method>(
  handlers: Handlers,
  request: { method: M; params: Params<M> },
  channel: Channel,
) {
  const { method, params } = request;
  try {
    if (!Object.hasOwn(handlers, method)) {
      const hint = "Restart the machine, which gives it this server's agent.";
      throw new BerthError("unsupported", `the machine's agent is too old for "${method}"`, { hint });
    }
    const result = await handlers[method](params, channel);
    if (!RAW_STREAMS.includes(method)) await channel.send(result);
    channel.close(CLOSED);
  } catch (error) {
    channel.close(CLOSED, toFault(error));
  }
}

/** One connection of the host's, until `end`. Commands and services carry on without it. */
export function attend(
  handlers: Handlers,
  stream: Pick<Descriptor, "write" | "close">,
): { feed(piece: Uint8Array): void; end(): void } {
  const unsent: Uint8Array[] = [];
  let flushing: Promise<void> | undefined;
  let backlog = 0;

  async function flush(): Promise<void> {
    // The frames of one turn leave in one system call.
    await new Promise((resolve) => process.nextTick(resolve));
    try {
      while (unsent.length > 0) {
        const [first, ...rest] = unsent.splice(0);
        const batch = first && rest.length === 0 ? first : Buffer.concat([first ?? Buffer.of(), ...rest]);
        await stream.write(batch);
        backlog -= batch.length;
        noteMoved(batch.length);
      }
    } catch {
      // The host has gone, and the reader is about to find that out.
      stream.close();
      backlog = 0;
    }
    flushing = undefined;
  }

  const multiplexer = createMultiplexer({
    write(bytes) {
      unsent.push(bytes);
      backlog += bytes.length;
      flushing ??= flush();
    },
    congestion: () => (backlog >= MAX_BACKLOG_BYTES ? flushing : undefined),
    // A newer host speaks an older agent's version, or hangs up.
    onHello: () => undefined,
    onOpen: (request, channel) => void answer(handlers, request as { method: Method; params: Params<Method> }, channel),
    closeReason: () => CLOSED,
  });

  return {
    feed(piece) {
      multiplexer.feed(piece);
      noteMoved(piece.length);
    },
    end: () => multiplexer.fail(CLOSED),
  };
}

/** Resolves when the host has gone. */
export async function serve(stream: Descriptor, handlers: Handlers): Promise<void> {
  const connection = attend(handlers, stream);
  try {
    for await (const piece of stream) connection.feed(piece);
  } finally {
    connection.end();
    stream.close();
  }
}
