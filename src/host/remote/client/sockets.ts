import type { Duplex } from "node:stream";
import { toDuplex } from "../../guest/sockets.ts";
import { closeChannel } from "../wire/line.ts";
import type { Connection } from "./link.ts";

/** A host decides how many connections arrive, and each may hold a window of this server's memory. */
const MAX_ARRIVED = 4096;
const arrived = new WeakMap<Connection, { count: number }>();

/** The connection that the host holds under that number. `signal` ends it, as it ends a local one. */
export function claimSocket(connection: Connection, offer: number, signal?: AbortSignal): Duplex {
  const channel = connection.open({ type: "socket", offer });
  const abort = (): void => channel.close(signal?.reason);
  signal?.addEventListener("abort", abort);
  channel.onClose(() => signal?.removeEventListener("abort", abort));
  if (signal?.aborted) abort();
  return toDuplex({ channel, [Symbol.dispose]: () => closeChannel(channel) });
}

/** Hands on a connection that this server did not ask for, or turns it away. */
export function admitSocket(connection: Connection, offer: number, take: ((socket: Duplex) => void) | undefined): void {
  const open = arrived.get(connection) ?? { count: 0 };
  arrived.set(connection, open);
  const socket = claimSocket(connection, offer);
  if (!take || open.count >= MAX_ARRIVED) return void socket.destroy();
  open.count++;
  take(socket.once("close", () => open.count--));
}
