// Connections to and from machines wait here under a number, until the server opens a channel for one.
import type { Duplex } from "node:stream";
import { bytesOf, type Channel } from "../../../contract/guest/channel.ts";
import { within } from "../../../lib/waiting.ts";
import { closeChannel } from "../wire/line.ts";

const UNCLAIMED_MS = 30_000;
/** How long the server's last bytes may take to be written, once it has closed its end. */
const LINGER_MS = 30_000;

export interface Offers extends Disposable {
  offer(socket: Duplex): number;
  claim(offer: number, channel: Channel): void;
}

async function splice(socket: Duplex, channel: Channel): Promise<void> {
  const closed = new Promise<void>((resolve) => channel.onClose(() => resolve()));

  async function toMachine(): Promise<void> {
    for await (const data of bytesOf(channel)) {
      await new Promise<void>((resolve, reject) => socket.write(data, (error) => (error ? reject(error) : resolve())));
    }
    await new Promise((resolve) => socket.end(resolve));
  }
  async function toServer(): Promise<void> {
    for await (const data of socket.iterator({ destroyOnReturn: false })) await channel.write(data);
    channel.end();
  }

  const written = Promise.allSettled([toMachine()]);
  // What the machine sent before it closed is still delivered when a write to it fails.
  void toServer().then(
    () => written.then(() => closeChannel(channel)),
    (error: unknown) => channel.closed() || closeChannel(channel, error),
  );
  await closed;
  await within(written, LINGER_MS);
  socket.destroy();
}

export function createOffers(): Offers {
  const waiting = new Map<number, { socket: Duplex; expiry: NodeJS.Timeout }>();
  let last = 0;
  let disposed = false;

  function remove(offer: number): Duplex | undefined {
    const found = waiting.get(offer);
    waiting.delete(offer);
    clearTimeout(found?.expiry);
    return found?.socket;
  }

  return {
    offer(socket) {
      const offer = ++last;
      // Whoever reads it next is told of the error.
      socket.on("error", () => socket.destroy());
      if (disposed) socket.destroy();
      else waiting.set(offer, { socket, expiry: setTimeout(() => remove(offer)?.destroy(), UNCLAIMED_MS).unref() });
      return offer;
    },
    claim(offer, channel) {
      const socket = remove(offer);
      if (socket) void splice(socket, channel);
      else closeChannel(channel, new Error("the connection waited too long at its host"));
    },
    [Symbol.dispose]() {
      disposed = true;
      for (const offer of waiting.keys()) remove(offer)?.destroy();
    },
  };
}
