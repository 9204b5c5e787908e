// The names that a test's upstreams go by. They exist only inside the namespaces that the tests run in.
import { randomInt } from "node:crypto";
import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { readFileSync, readlinkSync } from "node:fs";
import { appendFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { decode, encode } from "dns-packet";
import { run } from "../../../src/lib/programs.ts";
import { isErrno } from "../../../src/lib/system-errors.ts";

/** Whether an ancestor outside this network namespace has these same mounts, as after `unshare -n` alone. */
function sharesMountsWithOutside(pid: number): boolean {
  if (pid <= 1) return false;
  const shares = (kind: string) => readlinkSync(`/proc/${pid}/ns/${kind}`) === readlinkSync(`/proc/self/ns/${kind}`);
  if (!shares("net")) return shares("mnt");
  return sharesMountsWithOutside(Number(/^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]));
}

/** These tests try to get out, and replace files in /etc. Neither may touch anything real. */
async function requireIsolation(): Promise<void> {
  const routes = (await Promise.all(["-4", "-6"].map((v) => run("ip", [v, "route", "show", "table", "all"])))).join("");
  const hasUplink = routes.split("\n").some((route) => route !== "" && !/ dev lo\b/.test(route));
  const sharesMounts =
    sharesMountsWithOutside(process.ppid) ||
    /^\S+ \S+ \S+ \S+ \/ \S+ shared:/m.test(readFileSync("/proc/self/mountinfo", "utf8"));
  if (hasUplink || sharesMounts) {
    throw new Error("these tests need namespaces with no uplink: unshare -nm sh -c 'ip link set lo up; vitest run'");
  }
}

// Test files run side by side in one mount namespace, so the first covers /etc/hosts and each adds its own lines.
const COVER_HOSTS = `grep -q "^# berth tests" /etc/hosts || {
  printf '# berth tests\\n127.0.0.1 localhost\\n' > "$1" && mount --bind "$1" /etc/hosts; }`;

export interface Names {
  /** A domain that no other test file uses. */
  domain: string;
  /** Three octets of a loopback range that no other test file uses. */
  subnet: string;
  add(address: string, ...labels: string[]): Promise<void>;
}

export async function createNames(directory: string): Promise<Names> {
  await requireIsolation();
  await run("flock", ["/etc", "sh", "-c", COVER_HOSTS, "sh", join(directory, "hosts")]);
  const [a, b] = [randomInt(1, 255), randomInt(0, 256)];
  const domain = `w${a}-${b}.test`;
  return {
    domain,
    subnet: `127.${a}.${b}`,
    add: (address, ...labels) =>
      appendFile("/etc/hosts", labels.map((label) => `${address} ${label}.${domain}\n`).join("")),
  };
}

const DNS_ADDRESS = "127.0.0.53";

/** There is one resolv.conf for all test files, and whoever has this address has that. */
async function bindDns(): Promise<Socket> {
  for (;;) {
    const socket = createSocket("udp4").bind(53, DNS_ADDRESS);
    try {
      await once(socket, "listening");
      return socket;
    } catch (error) {
      socket.close();
      if (!isErrno(error, "EADDRINUSE")) throw error;
      await sleep(100);
    }
  }
}

/** Becomes the host's only DNS server, and notes what it is asked. It waits for any other to close. */
export async function startCountingDns(directory: string) {
  await requireIsolation();
  const asked: string[] = [];
  const records = new Map<string, string>();
  const socket = await bindDns();
  socket.on("message", (message, from) => {
    const { id, questions = [] } = decode(message);
    const { name, type } = questions[0]!;
    asked.push(name);
    const data = records.get(name);
    const answers = data && type === "A" ? [{ type, name, ttl: 0, data }] : [];
    socket.send(
      encode({ type: "response", id, flags: 0x180 | (data ? 0 : 3), questions, answers }),
      from.port,
      from.address,
    );
  });
  await writeFile(join(directory, "resolv.conf"), `nameserver ${DNS_ADDRESS}\n`);
  await run("mount", ["--bind", join(directory, "resolv.conf"), "/etc/resolv.conf"]);
  return {
    asked,
    records,
    async close() {
      await run("umount", ["/etc/resolv.conf"]);
      socket.close();
    },
  };
}
