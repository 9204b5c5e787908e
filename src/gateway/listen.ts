import { createSocket } from "node:dgram";
import { createServer } from "node:net";
import type { MachineSockets } from "../contract/network/handover.ts";
import { serveConnection } from "./connection.ts";
import { answerFor } from "./dns.ts";
import { closeFollows, reportFault } from "./faults.ts";
import { LIMITS } from "./limits.ts";
import type { Machine } from "./machine.ts";

/** Serves a machine's two sockets, and returns the way to stop. */
export function listenFor(machine: Machine, sockets: MachineSockets): () => Promise<void> {
  // Keep-alives find the connections that a rolled-back or restarted guest has forgotten.
  const tcp = createServer({ allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 });
  tcp.on("error", reportFault).listen({ fd: sockets.tcp }, LIMITS.connections);
  tcp.on("connection", (socket) => {
    socket.on("error", closeFollows);
    serveConnection(machine, socket).catch((fault: unknown) => {
      socket.destroy();
      reportFault(fault);
    });
  });

  const dns = createSocket("udp4").on("error", reportFault).bind({ fd: sockets.dns });
  dns.on("message", (message, { port, address }) => {
    const answer = port > 0 ? answerFor(machine, message) : undefined;
    // A resolver asks again if an answer is lost.
    if (answer && dns.getSendQueueCount() < 100) dns.send(answer, port, address, closeFollows);
  });

  return () => {
    tcp.close();
    return new Promise((resolve) => dns.close(resolve));
  };
}
