import { constants } from "node:fs";
import { Descriptor } from "./descriptor.ts";
import { check, cString, ERRNO, errno, libc, O_CLOEXEC, systemError } from "./libc.ts";

const [AF_UNIX, AF_INET, AF_INET6] = [1, 2, 10];
const [SOCK_STREAM, SHUT_WR] = [1, 1];
const [SOL_SOCKET, SO_REUSEADDR, SO_ERROR, IPPROTO_TCP, TCP_NODELAY] = [1, 2, 4, 6, 1];
const MAX_PATH_BYTES = 107;
const ON = Int32Array.of(1);

export interface Endpoint {
  address: string;
  port: number;
}

export type Address = Endpoint | { path: string };

/** 4 or 16 bytes, or undefined for a name. */
export function parseIp(text: string): Buffer | undefined {
  const bytes = Buffer.alloc(text.includes(":") ? 16 : 4);
  return libc.inet_pton(bytes.length === 4 ? AF_INET : AF_INET6, cString(text), bytes) === 1 ? bytes : undefined;
}

export function formatIp(bytes: Uint8Array): string {
  const text = Buffer.alloc(64);
  libc.inet_ntop(bytes.length === 4 ? AF_INET : AF_INET6, bytes, text, text.length);
  return text.toString("latin1", 0, text.indexOf(0));
}

/** A `struct sockaddr`. */
function encode(target: Address): Buffer {
  if ("path" in target) {
    if (Buffer.byteLength(target.path) > MAX_PATH_BYTES) throw systemError(ERRNO.ENAMETOOLONG, "socket");
    return Buffer.concat([Buffer.of(AF_UNIX, 0), cString(target.path)]);
  }
  const ip = parseIp(target.address);
  if (!ip) throw systemError(ERRNO.EINVAL, "socket");
  const bytes = Buffer.alloc(28);
  bytes.writeUInt16LE(ip.length === 4 ? AF_INET : AF_INET6);
  bytes.writeUInt16BE(target.port, 2);
  ip.copy(bytes, ip.length === 4 ? 4 : 8);
  return bytes;
}

function decode(bytes: Buffer): Endpoint | undefined {
  const family = bytes.readUInt16LE();
  if (family === AF_UNIX) return undefined;
  const ip = family === AF_INET ? bytes.subarray(4, 8) : bytes.subarray(8, 24);
  return { address: formatIp(ip).replace(/^::ffff:(?=\d+\.)/, ""), port: bytes.readUInt16BE(2) };
}

function open(address: Buffer): Descriptor {
  const family = address.readUInt16LE();
  const socket = new Descriptor(check(libc.socket(family, SOCK_STREAM | O_CLOEXEC, 0), "socket"));
  // Accepted sockets inherit it.
  if (family !== AF_UNIX) libc.setsockopt(socket.fd, IPPROTO_TCP, TCP_NODELAY, ON, 4);
  return socket;
}

export async function connect(target: Address, timeoutMs: number): Promise<Descriptor> {
  const address = encode(target);
  const socket = open(address);
  let cause = libc.connect(socket.fd, address, address.length) === 0 ? 0 : errno();
  if (cause === ERRNO.EINPROGRESS) {
    const timer = setTimeout(() => socket.close(), timeoutMs);
    await socket.writable();
    clearTimeout(timer);
    // If the timer closed the socket, the call fails and leaves this as it is.
    const outcome = Int32Array.of(ERRNO.ETIMEDOUT);
    libc.getsockopt(socket.fd, SOL_SOCKET, SO_ERROR, outcome, Uint32Array.of(4));
    cause = outcome[0] ?? 0;
  }
  if (cause === 0) return socket;
  socket.close();
  throw systemError(cause, "connect");
}

export function listen(target: Address): Descriptor {
  const address = encode(target);
  using undo = new DisposableStack();
  const socket = undo.use(open(address));
  libc.setsockopt(socket.fd, SOL_SOCKET, SO_REUSEADDR, ON, 4);
  check(libc.bind(socket.fd, address, address.length), "bind");
  check(libc.listen(socket.fd, 128), "listen");
  undo.move();
  return socket;
}

export function localPort(socket: Descriptor): number {
  const address = Buffer.alloc(128);
  check(libc.getsockname(socket.fd, address, Uint32Array.of(address.length)), "getsockname");
  return address.readUInt16BE(2);
}

/** Yields connections until the listener is closed. */
export async function* connectionsTo(listener: Descriptor): AsyncGenerator<{ socket: Descriptor; peer?: Endpoint }> {
  const address = Buffer.alloc(128);
  while (listener.fd >= 0) {
    const fd = libc.accept4(listener.fd, address, Uint32Array.of(address.length), O_CLOEXEC | constants.O_NONBLOCK);
    const cause = errno();
    if (fd >= 0) yield { socket: new Descriptor(fd), peer: decode(address) };
    else if (cause === ERRNO.EAGAIN) await listener.readable();
    else if (cause === ERRNO.ENOTSOCK || cause === ERRNO.EBADF) throw systemError(cause, "accept");
    // Out of descriptors or memory, or the peer gave up. Each of these passes.
    else await Bun.sleep(50);
  }
}

export function endWrites(socket: Descriptor): void {
  libc.shutdown(socket.fd, SHUT_WR);
}
