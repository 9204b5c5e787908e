import { run } from "../../../lib/programs.ts";
import { TAP } from "./qemu.ts";

/** The machine's namespace has a link to its gateway, as on any tier. This gives its address up, and bridges it to QEMU. */
export async function bridgeToGuest(namespacePath: string, qemuUser: number): Promise<void> {
  const input = `
address flush dev eth0
link set lo down
link add br0 type bridge mcast_snooping 0
tuntap add ${TAP} mode tap user ${qemuUser}
link set br0 addrgenmode none
link set ${TAP} addrgenmode none
link set eth0 master br0
link set ${TAP} master br0 up
link set br0 up
`;
  await run("nsenter", [`--net=${namespacePath}`, "ip", "-batch", "-"], { input });
}
