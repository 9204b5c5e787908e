// An SSH channel, with writes that wait for the client and a close that can be relied on.
import { once } from "node:events";
import type { ServerChannel } from "ssh2";
import type { Line } from "../../core/ssh/forwards.ts";
import { within } from "../../lib/waiting.ts";
import type { Peer } from "./peer.ts";
import { forgetLastWrite, takesData } from "./ssh2-internals.ts";

const LINGER_MS = 30_000;

export interface Channel extends Disposable {
  /** Fires when either side has closed it, or the connection has gone. */
  closed: AbortSignal;
  read(): AsyncIterable<Uint8Array>;
  /** Resolves once the client has room for the bytes. If the channel closes first, they are dropped. */
  write(data: Uint8Array, stream?: "stdout" | "stderr"): Promise<void>;
  end(): void;
}

export function wrapChannel(peer: Peer, raw: ServerChannel): Channel {
  const closing = new AbortController();
  const closed = closing.signal;
  let turn: Promise<unknown> = Promise.resolve();

  function close(): void {
    closing.abort();
    peer.gone.removeEventListener("abort", close);
    if (!peer.gone.aborted && peer.socket.writable) raw.close();
    // ssh2 lets go of a channel only when its input has been read.
    raw.resume();
  }
  raw.on("close", close).on("error", close);
  raw.stderr.on("error", close);
  peer.gone.addEventListener("abort", close);
  if (peer.gone.aborted) close();

  async function send(data: Uint8Array, stream: "stdout" | "stderr"): Promise<void> {
    if (closed.aborted || !takesData(raw)) return close();
    const bytes = Buffer.from(data.buffer, data.byteOffset, data.length);
    const sent = new Promise((resolve) => (stream === "stdout" ? raw : raw.stderr).write(bytes, resolve));
    await within(sent, undefined, closed);
    forgetLastWrite(raw);
    // A client may offer a window of gigabytes, which would otherwise fill the server's memory.
    if (peer.socket.writableNeedDrain) await once(peer.socket, "drain", { signal: closed }).catch(close);
  }

  return {
    closed,
    read: () => raw.iterator({ destroyOnReturn: false }),
    write(data, stream = "stdout") {
      const sent = turn.then(() => send(data, stream));
      turn = Promise.allSettled([sent]);
      return sent;
    },
    // Not `raw.end()`, which closes both directions.
    end() {
      if (!closed.aborted) raw.eof();
    },
    [Symbol.dispose]: close,
  };
}

/** Carries bytes both ways, with half-close, until both are done or the channel closes. It disposes of both ends. */
export async function splice(channel: Channel, line: Line): Promise<void> {
  using _channel = channel;
  using _line = line;
  async function copy(from: Channel | Line, to: Channel | Line): Promise<void> {
    for await (const data of from.read()) await to.write(data);
    to.end();
  }
  const inward = copy(channel, line);
  const outward = copy(line, channel);
  // A program may answer and hang up without reading all that was sent. Its answer still goes out.
  const both = Promise.all([outward, inward.catch(() => outward)]);
  await within(both, undefined, channel.closed);
  // What the client sent before it closed is still delivered.
  await within(inward, LINGER_MS);
}
