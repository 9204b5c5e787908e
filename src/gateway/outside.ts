import { networkInterfaces } from "node:os";
import { createSecureContext, type SecureContext } from "node:tls";
import { type AddressRules, parseRange, reachesListener } from "../contract/network/addresses.ts";
import type { GatewaySettings } from "../contract/network/control.ts";
import type { Endpoint } from "../contract/network/decide.ts";
import { type Certificates, createCertificates } from "./certificates.ts";
import { chooseProxy } from "./proxy.ts";

/** What all machines share: the host's view of the world. */
export interface Outside {
  certificates: Certificates;
  /** Verifies upstreams. */
  trust(): SecureContext;
  addressRules(viaPreset: boolean): AddressRules;
  isServer(address: string, port: number): boolean;
  proxyFor(endpoint: Endpoint, plainHttp: boolean): URL | undefined;
}

const INTERFACES_CACHE_MS = 1000;

export async function createOutside(settings: GatewaySettings): Promise<Outside> {
  const allowPrivate = settings.allowPrivate.map(parseRange).filter((range) => range !== undefined);
  let trust: SecureContext | undefined;
  let own = { addresses: [] as string[], readAt: Number.NEGATIVE_INFINITY };
  function hostAddresses(): string[] {
    if (performance.now() - own.readAt > INTERFACES_CACHE_MS) {
      const addresses = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
      own = { addresses, readAt: performance.now() };
    }
    return own.addresses;
  }
  return {
    certificates: await createCertificates(settings.authority),
    trust: () => (trust ??= createSecureContext({ ca: settings.trusted })),
    addressRules: (viaPreset) => ({ allowPrivate, hostAddresses: hostAddresses(), viaPreset }),
    isServer: (host, port) => reachesListener({ host, port }, settings.listeners, hostAddresses()),
    proxyFor: chooseProxy(settings.proxy),
  };
}
