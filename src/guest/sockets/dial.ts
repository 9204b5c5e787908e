import { networkInterfaces } from "node:os";
import type { DialTarget } from "../../contract/guest/calls.ts";
import type { Descriptor } from "../linux/descriptor.ts";
import { connect, parseIp } from "../linux/sockets.ts";

const CONNECT_TIMEOUT_MS = 10_000;
const LOOPBACK = ["127.0.0.1", "::1"];

/** Through c-ares: glibc would load the image's name service modules, which were built for another glibc. */
export async function addressesOf(host: string): Promise<string[]> {
  if (host === "localhost") return LOOPBACK;
  if (parseIp(host)) return [host];
  return (await Bun.dns.lookup(host, { backend: "c-ares" })).map(({ address }) => address);
}

/** Lazily, since the first one nearly always answers. */
function* ownAddresses(): Generator<string> {
  yield* LOOPBACK;
  const links = Object.values(networkInterfaces()).flatMap((addresses) => addresses ?? []);
  yield* links.filter((link) => !link.internal && !link.address.startsWith("fe80:")).map((link) => link.address);
  // What /etc/hosts gives for the machine's own name.
  yield "127.0.1.1";
}

/** Throws the first address's failure if none takes the connection. */
export async function dial(target: DialTarget): Promise<Descriptor> {
  if ("path" in target) return await connect(target, CONNECT_TIMEOUT_MS);
  let failure: unknown;
  for (const address of target.host ? await addressesOf(target.host) : ownAddresses()) {
    try {
      return await connect({ address, port: target.port }, CONNECT_TIMEOUT_MS);
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure ?? new Error("the name has no address");
}
