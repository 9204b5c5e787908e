import { closeSync, openSync, writeFileSync } from "node:fs";
import { getSystemErrorName } from "node:util";
import koffi from "koffi";
import { GATEWAY_ADDRESS, INSIDE_DOOR } from "../../contract/network/addresses.ts";
import {
  AF_UNIX,
  encodeRights,
  messageHeader,
  SOCK_CLOEXEC,
  SOCK_DGRAM,
  SOCK_NONBLOCK,
  unixAddress,
} from "../../contract/network/handover.ts";
import { libc } from "../linux/libc.ts";

/** Where every TCP connection of a machine lands, inside its gateway namespace. */
export const CATCH_ALL = { address: "127.0.0.1", port: 15001 };

const setns = libc.func("int setns(int fd, int type)");
const socket = libc.func("int socket(int domain, int type, int protocol)");
const setsockopt = libc.func("int setsockopt(int fd, int level, int name, const void *value, uint32_t length)");
const bind = libc.func("int bind(int fd, const void *address, uint32_t length)");
const connect = libc.func("int connect(int fd, const void *address, uint32_t length)");
const sendmsg = libc.func("long sendmsg(int fd, const void *message, int flags)");

const CLONE_NEWNET = 0x4000_0000;
const [AF_INET, SOCK_STREAM] = [2, 1];
const [SOL_IP, IP_TRANSPARENT] = [0, 19];
const [SOL_SOCKET, SO_REUSEADDR] = [1, 2];
const ON = Buffer.from([1, 0, 0, 0]);

function check(step: string, result: number): number {
  if (result < 0) throw new Error(`cannot ${step}: ${getSystemErrorName(-koffi.errno())}`);
  return result;
}

function inetAddress(address: string, port: number): Buffer {
  const octets = address.split(".").map(Number);
  return Buffer.from([AF_INET, 0, port >> 8, port & 0xff, ...octets, 0, 0, 0, 0, 0, 0, 0, 0]);
}

/** It is synchronous on purpose: nothing else may run on this thread while it is in that namespace. */
function inNamespace<T>(namespace: string, work: () => T): T {
  using opened = new DisposableStack();
  const outside = opened.adopt(openSync("/proc/thread-self/ns/net", "r"), closeSync);
  check("enter the gateway namespace", setns(opened.adopt(openSync(namespace, "r"), closeSync), CLONE_NEWNET));
  try {
    return work();
  } finally {
    check("leave the gateway namespace", setns(outside, CLONE_NEWNET));
  }
}

const openSocket = (family: number, type: number): number =>
  check("open a socket", socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));

/** A bound socket that only this namespace's machine can connect to. */
export function openInsideSocket(namespace: string): number {
  const fd = inNamespace(namespace, () => openSocket(AF_INET, SOCK_STREAM));
  try {
    check("make the socket's address reusable", setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, ON, ON.length));
    check("bind the machine's door", bind(fd, inetAddress(INSIDE_DOOR.address, INSIDE_DOOR.port), 16));
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** Opens a machine's two sockets inside its gateway namespace, and queues them for the gateway, which may not open them. */
export function handOverSockets(options: { machineId: string; namespace: string; handover: string }): void {
  using opened = new DisposableStack();
  const open = (family: number, type: number) => opened.adopt(openSocket(family, type), closeSync);
  const [tcp, dns] = inNamespace(options.namespace, () => {
    // Refusals of UDP and ping are ICMP errors, and a client hangs on each one that the kernel holds back.
    writeFileSync("/proc/sys/net/ipv4/icmp_ratemask", "0");
    return [open(AF_INET, SOCK_STREAM), open(AF_INET, SOCK_DGRAM)] as const;
  });

  check("make the socket transparent", setsockopt(tcp, SOL_IP, IP_TRANSPARENT, ON, ON.length));
  check("make the socket's address reusable", setsockopt(tcp, SOL_SOCKET, SO_REUSEADDR, ON, ON.length));
  check("bind the gateway's TCP socket", bind(tcp, inetAddress(CATCH_ALL.address, CATCH_ALL.port), 16));
  check("bind the gateway's DNS socket", bind(dns, inetAddress(GATEWAY_ADDRESS, 53), 16));

  const sender = open(AF_UNIX, SOCK_DGRAM);
  const address = unixAddress(options.handover);
  check("reach the gateway's handover socket", connect(sender, address, address.length));
  const [data, rights] = [Buffer.from(options.machineId), encodeRights({ tcp, dns })];
  check("hand sockets to the gateway", sendmsg(sender, messageHeader(data, rights, koffi.address), 0));
}
