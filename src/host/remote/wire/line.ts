// One connection between a server and a host. It carries the guest protocol's channels, each with a window of its own,
// so a stream that nobody reads holds up nothing else.
import type { Duplex } from "node:stream";
import type { Channel } from "../../../contract/guest/channel.ts";
import { ProtocolError } from "../../../contract/guest/frames.ts";
import { createMultiplexer } from "../../../contract/guest/multiplexer.ts";
import { MiB } from "../../../contract/units.ts";
import { errorOf, Fault, faultOf } from "./faults.ts";
import type { Opening } from "./protocol.ts";

const BEAT_MS = 1000;
/** Counted in this side's own beats, so that a pause of this process is not blamed on the other. */
const SILENT_BEATS = 8;
/** Streams wait for the socket, but openings and credits do not. */
const MAX_UNSENT_BYTES = 64 * MiB;

/** The reason of a channel that one side has finished with. */
export const FINISHED = new Error("the other side closed the channel");

export interface Line {
  open(opening: Opening): Channel;
  /** Sends a sign of life on this channel every second, and reads the other side's. */
  beatOn(channel: Channel): void;
  drop(why: string): void;
  /** Resolves with the reason with which every channel has failed. */
  lost: Promise<Error>;
  isLost(): boolean;
}

export function closeChannel(channel: Channel, error?: unknown): void {
  // A closing frame is small.
  channel.close(FINISHED, error === undefined ? undefined : faultOf(error, 2048));
}

export function openLine(
  socket: Duplex,
  options: { lossOf(why: string): Error; onOpen?: (opening: unknown, channel: Channel) => void },
): Line {
  const lost = Promise.withResolvers<Error>();
  let isLost = false;
  let drained: PromiseWithResolvers<void> | undefined;
  let beats: Channel | undefined;
  let silent = 0;

  const multiplexer = createMultiplexer({
    write(bytes) {
      // The frames of one turn leave in one record.
      if (!socket.writableCorked) {
        socket.cork();
        setImmediate(() => socket.uncork());
      }
      socket.write(bytes);
      if (socket.writableLength > MAX_UNSENT_BYTES) socket.destroy(new Error("it reads nothing"));
    },
    congestion: () => (socket.writableLength > MiB ? (drained ??= Promise.withResolvers()).promise : undefined),
    // That number is the guest protocol's. This one's is in the first opening.
    onHello: () => undefined,
    onOpen: options.onOpen,
    closeReason(fault) {
      const { data } = Fault.safeParse(fault);
      return data ? errorOf(data) : FINISHED;
    },
  });

  const clock = setInterval(() => {
    if (++silent > SILENT_BEATS) drop(`it has been silent for ${(SILENT_BEATS * BEAT_MS) / 1000} s`);
    else beats?.send(null).catch(() => drop("it stopped listening"));
  }, BEAT_MS).unref();

  function drop(why: string): void {
    if (isLost) return;
    isLost = true;
    clearInterval(clock);
    socket.destroy();
    const reason = options.lossOf(why);
    lost.resolve(reason);
    multiplexer.fail(reason);
  }

  socket.on("data", (piece: Buffer) => {
    silent = 0;
    try {
      multiplexer.feed(piece);
    } catch (error) {
      drop(error instanceof ProtocolError ? `it sent ${error.message}` : "its bytes could not be read");
    }
  });
  socket.on("drain", () => {
    drained?.resolve();
    drained = undefined;
  });
  socket.on("error", (error: Error & { reason?: string }) => drop(error.reason ?? error.message));
  socket.on("close", () => drop("the connection was closed"));

  async function hear(channel: Channel): Promise<void> {
    while (await channel.receive());
  }

  return {
    open: (opening) => multiplexer.open(opening),
    beatOn(channel) {
      beats = channel;
      void Promise.allSettled([hear(channel)]).then(() => drop("it stopped its signs of life"));
    },
    drop,
    lost: lost.promise,
    isLost: () => isLost,
  };
}
