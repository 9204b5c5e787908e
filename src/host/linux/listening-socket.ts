import { closeSync } from "node:fs";
import { bindSync } from "./libc.ts";

const socket = bindSync("int socket(int domain, int type, int protocol)");
const bind = bindSync("int bind(int fd, void *address, uint length)");
const listen = bindSync("int listen(int fd, int backlog)");

const AF_UNIX = 1;
const STREAM_CLOEXEC = 1 | 0x80000;

/** A listening Unix socket for a child to inherit. Node's own server would accept on it, and unlink it on close. */
export function listenForChild(path: string): Disposable & { fd: number } {
  const fd = socket("making a socket", AF_UNIX, STREAM_CLOEXEC, 0);
  try {
    const address = Buffer.from(`\0\0${path}\0`);
    address.writeUInt16LE(AF_UNIX);
    bind(`binding ${path}`, fd, address, address.length);
    listen(`listening on ${path}`, fd, 16);
  } catch (error) {
    closeSync(fd);
    throw error;
  }
  return { fd, [Symbol.dispose]: () => closeSync(fd) };
}
