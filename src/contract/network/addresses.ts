import ipaddr from "ipaddr.js";

// Every machine has the same addresses, so a fork keeps them. The link lies in the range set aside for benchmarks
// and the stand-ins in the old class E: neither is routed on the internet, and Docker picks from neither.
export const GATEWAY_ADDRESS = "198.19.255.1";
/** Where a machine reaches the server. The server itself listens there, in each machine's gateway namespace. */
export const INSIDE_DOOR = { name: "berth.internal", address: GATEWAY_ADDRESS, port: 80 };
export const MACHINE_ADDRESS = "198.19.255.2";
export const LINK_PREFIX = 30;
/** Stand-in addresses are 240.0.0.0/5. */
export const STAND_INS = { first: 0xf000_0000, count: 2 ** 27 };
/** Answers for names that have no stand-in of their own. The name is then read from TLS or HTTP. */
export const SHARED_STAND_IN = "240.0.0.1";

export type Address = ipaddr.IPv4 | ipaddr.IPv6;
export type Range = [Address, number];
export type AddressClass = "public" | "loopback" | "private" | "link-local" | "metadata" | "reserved";

const METADATA = new Set(["169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "fd00:ec2::254"]);
const NAT64 = ipaddr.parseCIDR("64:ff9b::/96");
const GLOBAL_IPV6 = ipaddr.parseCIDR("2000::/3");
const CLASSES: Record<string, AddressClass> = {
  unicast: "public",
  loopback: "loopback",
  private: "private",
  uniqueLocal: "private",
  carrierGradeNat: "private",
  linkLocal: "link-local",
};

/** Reads dotted-decimal IPv4 or IPv6. An IPv6 address that only carries an IPv4 one (mapped, NAT64) is that one. */
export function parseAddress(text: string): Address | undefined {
  if (ipaddr.IPv4.isValidFourPartDecimal(text)) return ipaddr.IPv4.parse(text);
  if (!ipaddr.IPv6.isValid(text)) return undefined;
  const address = ipaddr.IPv6.parse(text);
  const carriesIpv4 = address.isIPv4MappedAddress() || address.match(NAT64);
  return carriesIpv4 ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

/** Reads `ADDRESS/BITS`, or an address alone. */
export function parseRange(text: string): Range | undefined {
  const [, first = "", bits] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const address = parseAddress(first);
  if (!address) return undefined;
  const width = address.kind() === "ipv4" ? 32 : 128;
  const length = bits === undefined ? width : Number(bits);
  return length <= width ? [address, length] : undefined;
}

export function inRange(address: Address, range: Range): boolean {
  return address.kind() === range[0].kind() && address.match(range);
}

function classifyAddress(address: Address): AddressClass {
  if (METADATA.has(address.toString())) return "metadata";
  const found = CLASSES[address.range()] ?? "reserved";
  return found === "public" && address.kind() === "ipv6" && !inRange(address, GLOBAL_IPV6) ? "reserved" : found;
}

export interface AddressRules {
  /** The operator's `--allow-private` ranges. */
  allowPrivate: readonly Range[];
  hostAddresses: readonly string[];
  /** The name is a preset's, and a company's mirror is often private. */
  viaPreset: boolean;
}

/** Says what kind of address this is if the gateway must not dial it, and nothing if it may. */
export function forbiddenKind(text: string, rules: AddressRules): AddressClass | "host's own" | undefined {
  const address = parseAddress(text);
  if (!address) return "reserved";
  const kind = classifyAddress(address);
  if (rules.allowPrivate.some((range) => inRange(address, range))) return undefined;
  if (rules.viaPreset && kind !== "metadata" && kind !== "link-local") return undefined;
  if (kind !== "public") return kind;
  return isAmong(address, rules.hostAddresses) ? "host's own" : undefined;
}

const isAmong = (address: Address, texts: readonly string[]) =>
  texts.some((text) => parseAddress(text)?.toString() === address.toString());

/** Where the server takes connections, as the operator wrote it: `host` may be a name, or stand for every address. */
export interface Listener {
  host: string;
  port: number;
}

/** Whether dialling this would reach the server itself, and through its previews and SSH door other machines. */
export function reachesListener(
  to: Listener,
  listeners: readonly Listener[],
  hostAddresses: readonly string[],
): boolean {
  const address = parseAddress(to.host);
  if (!address) return false;
  return listeners.some(({ host, port }) => {
    if (port !== to.port) return false;
    if (address.range() === "unspecified") return true;
    const bound = parseAddress(host);
    if (bound && bound.range() !== "unspecified") return isAmong(address, [host]);
    return address.range() === "loopback" || isAmong(address, hostAddresses);
  });
}
