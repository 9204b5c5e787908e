import type { Socket } from "node:net";
import { GATEWAY_ADDRESS } from "../contract/network/addresses.ts";
import { serveDnsStream } from "./dns.ts";
import { cut, type Machine } from "./machine.ts";

/** Serves DNS, and refuses every other connection. */
export async function serveConnection(machine: Machine, socket: Socket): Promise<void> {
  if (socket.localAddress === GATEWAY_ADDRESS && socket.localPort === 53) serveDnsStream(machine, socket);
  else cut(socket);
}
