// Connections between the host and programs in the machine, in either direction.
import { chmodSync, chownSync, mkdirSync, rmSync } from "node:fs";
import { BerthError } from "../../contract/errors.ts";
import type { DialTarget, Fault, ListenTarget } from "../../contract/guest/calls.ts";
import { bytesOf, type Channel } from "../../contract/guest/channel.ts";
import { causeOf, codeOf } from "../failures.ts";
import type { Descriptor } from "../linux/descriptor.ts";
import { connectionsTo, endWrites, listen, localPort } from "../linux/sockets.ts";
import type { Handlers } from "../serve.ts";
import { STATE_DIRECTORY } from "../state.ts";
import { findUser } from "../users.ts";
import { addressesOf, dial } from "./dial.ts";
import { listeningPorts } from "./ports.ts";

const LINGER_MS = 30_000;

/** Connections that wait for the host to take them. */
const offered = new Map<number, Descriptor>();
let lastConnection = 0;

async function relay(socket: Descriptor, channel: Channel): Promise<void> {
  using _socket = socket;
  const inward = (async () => {
    for await (const piece of bytesOf(channel)) await socket.write(piece);
    endWrites(socket);
  })();
  const outward = (async () => {
    await channel.send("opened");
    for await (const piece of socket) await channel.write(piece);
    channel.end();
  })();
  // What the host sent before it closed is still delivered, unless the program leaves it unread.
  channel.onClose(() => {
    const patience = setTimeout(() => socket.close(), LINGER_MS);
    void Promise.allSettled([inward]).then(() => {
      clearTimeout(patience);
      socket.close();
    });
  });
  // A program may answer and hang up before it has read everything. Its answer still goes out.
  const [sent, received] = await Promise.allSettled([
    inward,
    outward.catch((error: Error) => {
      if (!channel.closed()) channel.close(error, reset(error));
    }),
  ]);
  for (const result of [sent, received])
    if (result.status === "rejected") channel.close(result.reason, reset(result.reason));
}

function reset(error: unknown): Fault {
  return {
    code: "guest_error",
    message: `the connection in the machine broke: ${causeOf(error)}`,
    hint: "Connect again.",
  };
}

function nameOf(target: DialTarget): string {
  if ("path" in target) return JSON.stringify(target.path);
  return target.host ? `${JSON.stringify(target.host)} port ${target.port}` : `port ${target.port}`;
}

async function openListeners(target: ListenTarget, held: DisposableStack) {
  if ("unix" in target) {
    const { uid, gid } = findUser(target.user);
    const directory = `${STATE_DIRECTORY}/sockets`;
    const path = target.path ?? `${directory}/${crypto.randomUUID()}`;
    mkdirSync(directory, { recursive: true, mode: 0o711 });
    const listener = held.use(listen({ path }));
    held.defer(() => rmSync(path, { force: true }));
    chmodSync(path, 0o600);
    chownSync(path, uid, gid);
    return { listeners: [listener], address: { path } };
  }
  const everywhere = target.host === "" || target.host === "*";
  const listeners: Descriptor[] = [];
  let { port } = target;
  let failure: unknown;
  try {
    for (const address of everywhere ? ["::", "0.0.0.0"] : await addressesOf(target.host)) {
      // "::" takes IPv4 too, so the second is only for a machine without IPv6.
      if (everywhere && listeners.length > 0) break;
      try {
        const listener = held.use(listen({ address, port }));
        listeners.push(listener);
        port = localPort(listener);
      } catch (error) {
        if (codeOf(error) === "EADDRINUSE") throw error;
        failure ??= error;
      }
    }
    if (listeners.length === 0) throw failure;
  } catch (error) {
    const code = codeOf(error) === "EADDRINUSE" ? "in_use" : "invalid_argument";
    const hint = "Choose a free port, and one of the machine's own addresses.";
    throw new BerthError(code, `cannot listen on ${nameOf(target)}: ${causeOf(error)}`, { hint });
  }
  return { listeners, address: { port } };
}

export const socketHandlers = {
  async dial(target, channel) {
    let socket: Descriptor;
    try {
      socket = await dial(target);
    } catch (error) {
      return await channel.send({ refused: `cannot connect to ${nameOf(target)} in the machine: ${causeOf(error)}` });
    }
    await relay(socket, channel);
  },
  async listen(target, channel) {
    using held = new DisposableStack();
    const { listeners, address } = await openListeners(target, held);
    channel.onClose(() => held.dispose());
    await channel.send(address);
    const mine = new Set<number>();
    channel.onClose(() => {
      for (const connection of mine) take(connection)?.close();
    });
    await Promise.all(
      listeners.map(async (listener) => {
        for await (const { socket, peer } of connectionsTo(listener)) {
          for (const connection of mine) if (!offered.has(connection)) mine.delete(connection);
          offered.set(++lastConnection, socket);
          mine.add(lastConnection);
          await channel.send({ connection: lastConnection, peer });
        }
      }),
    );
  },
  async accept({ connection }, channel) {
    const socket = take(connection);
    if (!socket) throw new BerthError("not_found", "that connection is gone", { hint: "Wait for the next one." });
    await relay(socket, channel);
  },
  ports: listeningPorts,
} satisfies Partial<Handlers>;

function take(connection: number): Descriptor | undefined {
  const socket = offered.get(connection);
  offered.delete(connection);
  return socket;
}
