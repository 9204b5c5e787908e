import { once } from "node:events";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls, type TLSSocket } from "node:tls";
import { forbiddenKind } from "../contract/network/addresses.ts";
import type { Endpoint } from "../contract/network/decide.ts";
import { closeFollows } from "./faults.ts";
import { LIMITS } from "./limits.ts";
import { cut, type Machine } from "./machine.ts";
import { tunnel } from "./proxy.ts";
import { Refusal, tooMany, upstreamFailure } from "./refusals.ts";

function refuseAddress(machine: Machine, endpoint: Endpoint, address: string): Refusal | undefined {
  const verdict = machine.judge({ host: endpoint.host, port: endpoint.port, alias: address });
  if (verdict instanceof Refusal) return verdict;
  if (machine.outside().isServer(address, endpoint.port)) {
    return new Refusal(403, "it leads to Berth's own server", "no rule or range allows that; call it from outside");
  }
  const kind = forbiddenKind(address, machine.outside().addressRules(verdict.viaPreset));
  if (!kind) return undefined;
  if (kind === "metadata") return new Refusal(403, "it leads to a cloud's metadata service", "use a secret instead");
  const what = kind === "host's own" ? "an address of the server's host" : `a ${kind} address`;
  const range = `${address}/${isIP(address) === 6 ? 128 : 32}`;
  const hint = `the operator can allow it on this machine's host: --allow-private ${range}, or allowPrivate in config.yaml`;
  return new Refusal(403, `it leads to ${address}, ${what}`, hint);
}

/** The addresses that may be dialled. Behind a proxy there may be none, as only the proxy can resolve outside names. */
async function permittedAddresses(machine: Machine, endpoint: Endpoint, viaProxy: boolean): Promise<string[]> {
  const verdict = machine.judge(endpoint);
  if (verdict instanceof Refusal) throw verdict;
  const addresses = isIP(endpoint.host)
    ? [endpoint.host]
    : await machine.resolve(endpoint.host).catch((error: unknown) => (viaProxy ? [] : Promise.reject(error)));
  const refusals = addresses.map((address) => refuseAddress(machine, endpoint, address));
  const permitted = addresses.filter((_, i) => !refusals[i]);
  const refusal = refusals.find((each) => each !== undefined);
  // A proxy picks among the addresses itself, so there each one must pass.
  if (refusal && (viaProxy || permitted.length === 0)) throw refusal;
  return permitted;
}

/** Runs one step of setting a socket up, under a deadline. A failure ends the socket. */
async function setUp(socket: Socket, step: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
  const stop = new AbortController();
  const onClose = () => stop.abort();
  socket.on("error", closeFollows).once("close", onClose);
  using _deadline = setTimeout(
    () => socket.destroy(Object.assign(new Error("timed out"), { code: "ETIMEDOUT" })),
    LIMITS.setUpMs,
  );
  try {
    await step(stop.signal);
  } catch (error) {
    socket.destroy();
    throw upstreamFailure(error);
  } finally {
    socket.off("close", onClose);
  }
}

/** Starts TLS on a connection, and verifies that the other end is `host`. */
export async function secure(machine: Machine, socket: Socket, host: string, protocols: string[]): Promise<TLSSocket> {
  const identity = isIP(host) ? { host } : { host, servername: host };
  const secured = connectTls({
    socket,
    ...identity,
    ALPNProtocols: protocols,
    secureContext: machine.outside().trust(),
  });
  await setUp(secured, (signal) => once(secured, "secureConnect", { signal }));
  return secured;
}

/**
 * Connects to an endpoint that the machine may reach, or throws a Refusal. The name is resolved once, and what is
 * judged is what is dialled. With `plainHttp` and a proxy, the connection is to the proxy, which is returned.
 */
export async function dial(
  machine: Machine,
  endpoint: Endpoint,
  plainHttp = false,
): Promise<{ socket: Socket; proxy?: URL }> {
  const proxy = machine.outside().proxyFor(endpoint, plainHttp);
  const addresses = await permittedAddresses(machine, endpoint, proxy !== undefined).catch((error: unknown) => {
    throw upstreamFailure(error);
  });
  if (machine.upstreams.size >= LIMITS.upstreamConnections) throw tooMany("connections");

  const judged = addresses.map((address) => ({ address, family: isIP(address) }));
  const lookup: LookupFunction = (_name, _options, answer) => process.nextTick(answer, null, judged);
  const destination = proxy
    ? {
        host: proxy.hostname.replace(/^\[|\]$/g, ""),
        port: Number(proxy.port || (proxy.protocol === "https:" ? 443 : 80)),
      }
    : { host: endpoint.host, port: endpoint.port, lookup };
  const socket = connect({
    ...destination,
    autoSelectFamily: true,
    noDelay: true,
    keepAlive: true,
    keepAliveInitialDelay: 60_000,
  });
  machine.addUpstream(socket);
  await setUp(socket, (signal) => once(socket, "connect", { signal }));

  const reached = proxy ? addresses : [socket.remoteAddress ?? ""];
  const refusalNow = () => {
    const verdict = machine.judge(endpoint);
    if (verdict instanceof Refusal) return verdict;
    return reached.map((address) => refuseAddress(machine, endpoint, address)).find((each) => each !== undefined);
  };
  socket.once(
    "close",
    machine.onChange(() => refusalNow() && cut(socket)),
  );
  // The policy may have changed while dialling.
  const refusal = refusalNow();
  if (refusal) {
    socket.destroy();
    throw refusal;
  }
  if (!proxy) return { socket };

  const toProxy = proxy.protocol === "https:" ? await secure(machine, socket, destination.host, ["http/1.1"]) : socket;
  if (plainHttp) return { socket: toProxy, proxy };
  await setUp(toProxy, (signal) => tunnel(toProxy, proxy, endpoint, signal));
  return { socket: toProxy };
}
