// Node cannot pass descriptors to a process that it did not start, so both ends call sendmsg and recvmsg themselves.
// These are the layouts that they share, for 64-bit little-endian Linux.

export const AF_UNIX = 1;
export const SOCK_DGRAM = 2;
export const SOCK_NONBLOCK = 0o4000;
export const SOCK_CLOEXEC = 0o2000000;

export interface MachineSockets {
  tcp: number;
  dns: number;
}

/** A `struct sockaddr_un`. */
export function unixAddress(path: string): Buffer {
  const address = Buffer.alloc(110);
  if (Buffer.byteLength(path) > 107) throw new Error(`${path} is too long for a socket's path`);
  address.writeUInt16LE(AF_UNIX);
  address.write(path, 2);
  return address;
}

/** One `SCM_RIGHTS` control message with two descriptors. */
export function encodeRights({ tcp, dns }: MachineSockets): Buffer {
  return Buffer.from(new Int32Array([24, 0, 1, 1, tcp, dns]).buffer);
}

export function decodeRights(control: Buffer): MachineSockets | undefined {
  return control.readInt32LE(0) === 24 ? { tcp: control.readInt32LE(16), dns: control.readInt32LE(20) } : undefined;
}

/**
 * A `struct msghdr` that points at `data` and `control`, followed by its one `struct iovec`. The caller keeps both
 * buffers alive until the system call returns.
 */
export function messageHeader(data: Buffer, control: Buffer, addressOf: (buffer: Buffer) => bigint): Buffer {
  const header = Buffer.allocUnsafeSlow(72);
  const message = [0n, 0n, addressOf(header) + 56n, 1n, addressOf(control), BigInt(control.length), 0n];
  [...message, addressOf(data), BigInt(data.length)].forEach((word, i) => header.writeBigUInt64LE(word, i * 8));
  return header;
}
