import { closeSync } from "node:fs";
import koffi from "koffi";
import {
  AF_UNIX,
  decodeRights,
  type MachineSockets,
  messageHeader,
  SOCK_CLOEXEC,
  SOCK_DGRAM,
  SOCK_NONBLOCK,
  unixAddress,
} from "../contract/network/handover.ts";

export type TakeSockets = (machineId: string) => MachineSockets;

/** Binds the socket at which the server queues a machine's sockets, just before it says so on the control socket. */
export function openHandover(path: string): TakeSockets {
  const libc = koffi.load("libc.so.6");
  const recvmsg = libc.func("long recvmsg(int fd, void *message, int flags)");
  const fd: number = libc.func("int socket(int, int, int)")(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const address = unixAddress(path);
  if (libc.func("int bind(int, const void *, uint32_t)")(fd, address, address.length) < 0) {
    throw new Error(`cannot bind ${path}: errno ${koffi.errno()}`);
  }
  const [data, control] = [Buffer.allocUnsafeSlow(128), Buffer.allocUnsafeSlow(24)];

  return (machineId) => {
    let wanted: MachineSockets | undefined;
    for (;;) {
      const length = Number(recvmsg(fd, messageHeader(data, control.fill(0), koffi.address), 0));
      if (length < 0) break;
      // Only the last can be the one announced. The others were left by a server that died before it spoke.
      if (wanted) [wanted.tcp, wanted.dns].forEach((each) => closeSync(each));
      wanted = decodeRights(control);
      if (wanted && data.toString("utf8", 0, length) !== machineId) {
        [wanted.tcp, wanted.dns].forEach((each) => closeSync(each));
        wanted = undefined;
      }
    }
    if (!wanted) throw new Error("the machine's sockets did not arrive");
    return wanted;
  };
}
