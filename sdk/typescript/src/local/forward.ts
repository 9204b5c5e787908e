import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { BerthError } from "../errors.ts";
import type { Connection } from "../types/values.ts";

export interface ForwardOptions {
  /** On 127.0.0.1. By default, any that is free. */
  localPort?: number;
  /** Told when one connection cannot be made. That one is closed, and the forward carries on. */
  onError?: (error: unknown) => void;
}

export interface Forward {
  readonly localPort: number;
  /** Stops listening, and cuts the open connections. */
  close(): void;
}

export async function forwardLocal(
  connect: (signal: AbortSignal) => Promise<Connection>,
  { localPort = 0, onError }: ForwardOptions,
): Promise<Forward> {
  const open = new Set<Duplex>();
  const keep = (socket: Duplex) => open.add(socket.once("close", () => open.delete(socket)));

  async function carry(local: Socket): Promise<void> {
    const broken = new AbortController();
    keep(local.on("error", () => local.destroy()).once("close", () => broken.abort()));
    try {
      const remote = (await connect(broken.signal)) as Duplex;
      keep(remote);
      // A clean close leaves the other side to send what it still holds. Any other is passed on as a reset.
      remote.on("error", () => remote.destroy()).once("close", () => remote.readableEnded || local.resetAndDestroy());
      local.once("close", () => (local.readableEnded && local.writableFinished) || remote.destroy());
      local.pipe(remote).pipe(local);
    } catch (error) {
      if (!broken.signal.aborted) onError?.(error);
      local.destroy();
    }
  }

  const server = createServer({ allowHalfOpen: true, noDelay: true }, (local) => void carry(local));
  try {
    await once(server.listen(localPort, "127.0.0.1"), "listening");
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const why = code === "EADDRINUSE" ? "another program is using it" : message;
    throw new BerthError(
      code === "EADDRINUSE" ? "in_use" : "invalid_argument",
      `cannot listen on local port ${localPort}: ${why}`,
      {
        hint: "choose another local port, or 0 for any that is free",
        field: "localPort",
        cause,
      },
    );
  }
  return {
    localPort: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of open) socket.destroy();
    },
  };
}
