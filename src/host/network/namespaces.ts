import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { promisify } from "node:util";
import { GATEWAY_ADDRESS, INSIDE_DOOR, LINK_PREFIX, MACHINE_ADDRESS } from "../../contract/network/addresses.ts";
import { libc } from "../linux/libc.ts";
import { runQuiet } from "../linux/spawn.ts";
import { CATCH_ALL } from "./sockets.ts";

const umount2 = promisify(libc.func("int umount2(const char *path, int flags)").async);
const MNT_DETACH = 2;

// Fixed, so that what a live fork remembers of its neighbour stays true.
const [GATEWAY_MAC, MACHINE_MAC] = ["02:be:47:00:00:01", "02:be:47:00:00:02"];

// Every address but the machine's is local here, and there is no other link: a packet can reach the gateway's sockets
// or nothing. The routes are in the local table, as the kernel sends ICMP errors only from addresses that it finds there.
const gatewaySide = (machineNamespace: string) => `
link add m0 address ${GATEWAY_MAC} type veth peer name eth0 address ${MACHINE_MAC} netns ${machineNamespace}
link set m0 addrgenmode none
address add ${GATEWAY_ADDRESS}/${LINK_PREFIX} dev m0
link set lo up
link set m0 up
route add ${MACHINE_ADDRESS}/32 dev m0 table local
route add local 0.0.0.0/0 dev lo table local
`;

const MACHINE_SIDE = `
link set lo up
link set eth0 addrgenmode none
address add ${MACHINE_ADDRESS}/${LINK_PREFIX} dev eth0
link set eth0 up
route add default via ${GATEWAY_ADDRESS}
`;

// Without the second rule, this namespace would answer a ping for any address in the world.
const CAPTURE = `
table ip berth {
  chain capture {
    type filter hook prerouting priority mangle
    ip daddr ${INSIDE_DOOR.address} tcp dport ${INSIDE_DOOR.port} accept
    iifname "m0" meta l4proto tcp tproxy to ${CATCH_ALL.address}:${CATCH_ALL.port} accept
  }
  chain refuse {
    type filter hook input priority filter
    meta l4proto != tcp ip daddr != ${GATEWAY_ADDRESS} reject with icmp type admin-prohibited
  }
}
`;

/** Makes a gateway namespace, pins it at `pin`, and links the machine's namespace to it. */
export async function createNamespace(pin: string, machineNamespace: string): Promise<void> {
  if (!/^\/[\w./-]+$/.test(machineNamespace)) throw new Error(`${machineNamespace} is not a namespace's path`);
  if (existsSync(pin)) await removeLeftover(pin);
  await writeFile(pin, "");
  await runQuiet("unshare", [`--net=${pin}`, "ip", "-batch", "-"], gatewaySide(machineNamespace));
  const steps = await Promise.allSettled([
    runQuiet("nsenter", [`--net=${machineNamespace}`, "ip", "-batch", "-"], MACHINE_SIDE),
    runQuiet("nsenter", [`--net=${pin}`, "nft", "-f", "-"], CAPTURE),
  ]);
  for (const step of steps) if (step.status === "rejected") throw step.reason;
}

/** The kernel removes a released namespace's link in its own time, too late for a new link of the same name. */
async function removeLeftover(pin: string): Promise<void> {
  // It fails if an interrupted attempt never made the link, or if the link went with the old machine.
  await runQuiet("nsenter", [`--net=${pin}`, "ip", "link", "delete", "m0"], "").catch(() => undefined);
  await releaseNamespace(pin);
}

/** The namespace, its link and its rules go once the gateway has closed its sockets there. */
export async function releaseNamespace(pin: string): Promise<void> {
  // If nothing is mounted there, that is as wanted. If the mount stays, removing the file fails.
  await umount2(pin, MNT_DETACH);
  await rm(pin, { force: true });
}
