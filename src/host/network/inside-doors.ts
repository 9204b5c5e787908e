// One listening socket for each machine, in its gateway namespace. No other machine has a path to it, so the socket that
// takes a connection says whose that is. The gateway has no part in it, and so cannot pass for a machine.
import { createServer, type Server, type Socket } from "node:net";
import type { Logger } from "pino";
import type { HostNetwork } from "../interface/network.ts";
import { openInsideSocket } from "./sockets.ts";

const CONNECTIONS = 128;

type Listener = Parameters<HostNetwork["onInsideConnection"]>[0];

export interface InsideDoors {
  /** Does nothing if it is open. */
  open(machineId: string, namespace: string): void;
  close(machineId: string): void;
  onConnection: HostNetwork["onInsideConnection"];
}

export function createInsideDoors(log: Logger): InsideDoors {
  const doors = new Map<string, { server: Server; connections: Set<Socket> }>();
  // Machines are adopted before the server answers anybody. Whoever comes that early waits.
  const taker = Promise.withResolvers<Listener>();
  return {
    open(machineId, namespace) {
      if (doors.has(machineId)) return;
      const connections = new Set<Socket>();
      // Keep-alives find the connections that a guest has forgotten.
      const server = createServer({
        noDelay: true,
        keepAlive: true,
        keepAliveInitialDelay: 60_000,
        pauseOnConnect: true,
      });
      server.maxConnections = CONNECTIONS;
      server.on("error", (err) => log.warn({ err, machineId }, "a machine's door to the server failed"));
      server.on("connection", (socket) => {
        connections.add(socket);
        socket.on("error", () => socket.destroy()).once("close", () => connections.delete(socket));
        void taker.promise.then((take) => socket.destroyed || take(machineId, socket));
      });
      try {
        server.listen({ fd: openInsideSocket(namespace) }).unref();
        doors.set(machineId, { server, connections });
      } catch (err) {
        // This must not keep a machine's rules from coming into force. Its next change of rules tries again.
        log.error({ err, machineId }, "a machine has no door to the server");
      }
    },
    close(machineId) {
      const door = doors.get(machineId);
      doors.delete(machineId);
      door?.server.close();
      for (const socket of door?.connections ?? []) socket.destroy();
    },
    onConnection: (listener) => taker.resolve(listener),
  };
}
