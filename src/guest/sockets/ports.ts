import type { ListeningPort } from "../../contract/guest/calls.ts";
import { readSmallFile } from "../linux/small-files.ts";
import { formatIp } from "../linux/sockets.ts";

const MAX_PORTS = 4096;
/** In /proc/net/tcp: the local address and port, the peer's, and the state LISTEN. */
const LISTENING = /^\s*\d+: ([0-9A-F]+):([0-9A-F]{4}) \S+ 0A /gm;

export function listeningPorts(): ListeningPort[] {
  const table = ["tcp", "tcp6"].map((name) => readSmallFile(`/proc/net/${name}`) ?? "").join("");
  const ports = new Map<string, ListeningPort>();
  for (const [, ip = "", port = ""] of table.matchAll(LISTENING)) {
    // The kernel prints an address as 32-bit words, in the processor's byte order.
    ports.set(ip + port, { address: formatIp(Buffer.from(ip, "hex").swap32()), port: Number.parseInt(port, 16) });
  }
  return [...ports.values()].sort((a, b) => a.port - b.port).slice(0, MAX_PORTS);
}
