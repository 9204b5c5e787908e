// -L, -D, -R and -A.
import type { ServerChannel } from "ssh2";
import { toProblem } from "../../contract/problem.ts";
import { dial, type Line, listen, type OnLine } from "../../core/ssh/forwards.ts";
import type { DialTarget } from "../../host/interface/guest.ts";
import type { GuestListener } from "../../host/interface/machines.ts";
import { splice, wrapChannel } from "./channel.ts";
import type { Peer } from "./peer.ts";
import { type OnOpened, openAgentChannel, rejectWith } from "./ssh2-internals.ts";

const TOO_MANY = "the connection has too many channels";

type Bind = { host: string; port: number } | { path: string };

async function carryIn(peer: Peer, target: DialTarget, accept: () => ServerChannel, reject: () => void): Promise<void> {
  using place = peer.reserve();
  if (!place) return rejectWith(peer.client, reject, TOO_MANY);
  using line = await dial(peer.core, peer.login, target, peer.gone).catch((error: unknown) => {
    if (!peer.gone.aborted) rejectWith(peer.client, reject, toProblem(error).detail);
    throw error;
  });
  if (!peer.gone.aborted) await splice(wrapChannel(peer, accept()), line);
}

async function carryOut(peer: Peer, line: Line, open: (onOpened: OnOpened) => void): Promise<void> {
  using _line = line;
  using place = peer.reserve();
  if (!place || peer.gone.aborted) return;
  const raw = await new Promise<ServerChannel>((resolve, reject) =>
    open((error, channel) => (error ? reject(error) : resolve(channel))),
  );
  await splice(wrapChannel(peer, raw), line);
}

/** A socket in the machine that leads to the client's agent, for as long as one session lasts. */
export async function forwardAgent(peer: Peer): Promise<Disposable & { path: string }> {
  const listener = await listen(peer.core, peer.login, {}, (line) =>
    peer.run(
      "forward the agent",
      carryOut(peer, line, (onOpened) => openAgentChannel(peer.client, onOpened)),
    ),
  );
  return { path: listener.path ?? "", [Symbol.dispose]: () => listener.close() };
}

export function serveForwards(peer: Peer): void {
  const { client } = peer;
  const listeners = new Map<string, GuestListener>();
  peer.gone.addEventListener("abort", () => {
    for (const listener of listeners.values()) listener.close();
  });

  async function startListening(bind: Bind, accept: (port?: number) => void): Promise<void> {
    using place = peer.reserve();
    if (!place) throw new Error(TOO_MANY);
    const bound = { ...bind };
    const onLine: OnLine = (line, from = { address: "127.0.0.1", port: 0 }) => {
      const open = (onOpened: OnOpened): unknown =>
        "path" in bound
          ? client.openssh_forwardOutStreamLocal(bound.path, onOpened)
          : client.forwardOut(bound.host, bound.port, from.address, from.port, onOpened);
      peer.run("forward a connection", carryOut(peer, line, open));
    };
    const listener = await listen(peer.core, peer.login, bind, onLine);
    if (peer.gone.aborted) return listener.close();
    if ("port" in bound) bound.port = listener.port ?? bound.port;
    const name = JSON.stringify(bound);
    listeners.set(name, listener);
    accept(listener.port);
    await listener.closed;
    // The machine stopped. SSH has no message for a lost forward, and a client that is told nothing never reconnects.
    if (listeners.get(name) === listener) client.end();
  }

  function stopListening(bind: Bind): boolean {
    const name = JSON.stringify(bind);
    listeners.get(name)?.close();
    return listeners.delete(name);
  }

  client.on("tcpip", (accept, reject, { destIP, destPort }) =>
    peer.run("forward a connection", carryIn(peer, { host: destIP, port: destPort }, accept, reject)),
  );
  client.on("openssh.streamlocal", (accept, reject, { socketPath }) =>
    peer.run("forward a connection", carryIn(peer, { path: socketPath }, accept, reject)),
  );
  client.on(
    "request",
    (
      accept: ((port?: number) => void) | undefined,
      reject: (() => void) | undefined,
      name: string,
      at: { bindAddr: string; bindPort: number } | { socketPath: string },
    ) => {
      const bind = "socketPath" in at ? { path: at.socketPath } : { host: at.bindAddr, port: at.bindPort };
      if (name.startsWith("cancel-")) return (stopListening(bind) ? accept : reject)?.();
      const listening = startListening(bind, (port) => accept?.(port)).catch((error: unknown) => {
        if (!peer.gone.aborted) reject?.();
        throw error;
      });
      peer.run("listen for a client", listening);
    },
  );
}
