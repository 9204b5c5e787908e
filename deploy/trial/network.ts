// A bridge in this process's own network namespace, and a namespace behind it for each host.
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { BerthError } from "../../src/contract/errors.ts";
import { run } from "../../src/lib/programs.ts";

const BRIDGE = "berth-fleet";
const SUBNET = "10.213.0";
/** Where Nomad's server, the API servers, PostgreSQL and S3 are. */
export const HUB = `${SUBNET}.1`;
export const HUB_INTERFACE = BRIDGE;
export const HOST_INTERFACE = "eth0";
export const HOST_NAMES = ["host-1", "host-2"];

export interface Link extends AsyncDisposable {
  /** The words that run a program in the host's namespace. */
  enter: string[];
  address: string;
  /** Both ends still see a carrier, so packets vanish with no error, as in a real partition. */
  cut: () => Promise<void>;
  mend: () => Promise<void>;
}

async function ip(commands: string[], enter: string[] = []): Promise<void> {
  const [program, ...args] = [...enter, "ip", "-batch", "-"];
  await run(program, args, { input: `${commands.join("\n")}\n` });
}

async function requireNoUplink(): Promise<void> {
  const routes = await Promise.all(["-4", "-6"].map((family) => run("ip", [family, "route", "show", "default"])));
  const links = (await run("ip", ["-oneline", "-details", "link", "show", "up"])).trim().split("\n");
  if (routes.join("") === "" && links.every((link) => /link\/loopback|\\ +(dummy|veth|bridge) /.test(link))) return;
  throw new BerthError("forbidden", "a trial fleet runs only in a network namespace of its own, with no uplink", {
    hint: "start it with scripts/trial-fleet, or its tests with scripts/vitest",
  });
}

export async function makeBridge(): Promise<AsyncDisposable> {
  await requireNoUplink();
  await ip([
    // Left to itself a bridge borrows a port's address, and changes it when that port is cut.
    `link add ${BRIDGE} address 02:00:00:00:00:01 type bridge`,
    `address add ${HUB}/24 dev ${BRIDGE}`,
    `link set ${BRIDGE} up`,
  ]);
  return { [Symbol.asyncDispose]: () => ip([`link delete ${BRIDGE}`]) };
}

export async function makeLink(directory: string, number: number): Promise<Link> {
  const [file, port, address] = [join(directory, "net"), `${BRIDGE}-${number}`, `${SUBNET}.${10 + number}`];
  const enter = ["nsenter", `--net=${file}`];
  await using undo = new AsyncDisposableStack();
  await writeFile(file, "");
  undo.defer(() => rm(file));
  await run("unshare", [`--net=${file}`, "true"]);
  undo.defer(async () => {
    await run("umount", [file]);
  });
  await run("ip", ["link", "add", port, "up", "master", BRIDGE, "type", "veth", "peer", HOST_INTERFACE, "netns", file]);
  undo.defer(() => ip([`link delete ${port}`]));
  await ip(
    ["link set lo up", `address add ${address}/24 dev ${HOST_INTERFACE}`, `link set ${HOST_INTERFACE} up`],
    enter,
  );
  return Object.assign(undo.move(), {
    enter,
    address,
    cut: () => ip([`link set ${port} nomaster`]),
    mend: () => ip([`link set ${port} master ${BRIDGE}`]),
  });
}
