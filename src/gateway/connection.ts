// Decides what becomes of one TCP connection: relayed as it is, read as HTTP, or reset.
import { isIP, type Socket } from "node:net";
import { GATEWAY_ADDRESS } from "../contract/network/addresses.ts";
import type { Allowed, Outbound } from "../contract/network/decide.ts";
import { canonicalName, WEB_PORTS } from "../contract/network/rule.ts";
import { scrutinyOf } from "../contract/network/writes.ts";
import type { ClientHello } from "./client-hello.ts";
import { dial } from "./dial.ts";
import { serveDnsStream } from "./dns.ts";
import { refuseOpaque } from "./effects/guard.ts";
import { intercept } from "./intercept.ts";
import { LIMITS } from "./limits.ts";
import { cut, type Machine } from "./machine.ts";
import { type Opening, readOpening } from "./opening.ts";
import { namesDisagree, Refusal, tooMany, upstreamFailure } from "./refusals.ts";
import { relay } from "./relay.ts";
import { isStandIn } from "./stand-ins.ts";

/** A client that is silent this long may be waiting for the server to speak first, as with SMTP or MySQL. */
const SILENCE_MS = 30;
/** How long a refused client gets to show that it speaks HTTP or TLS, and so can be told why. */
const REFUSED_WAIT_MS = 1000;

type Dialling = Promise<Socket | Refusal>;

const dialling = (machine: Machine, { host, port }: Outbound): Dialling =>
  dial(machine, { host, port }).then(({ socket }) => socket, upstreamFailure);

const offersHttp = ({ protocols }: ClientHello) => protocols.includes("h2") || protocols.includes("http/1.1");

/** Why an allowed connection may not be relayed unread, or nothing if it may. */
function whyNotRelay(machine: Machine, outbound: Outbound, verdict: Allowed, opening: Opening): Refusal | undefined {
  const { host, port } = outbound;
  const refuse = (reason: string, hint: string) => new Refusal(403, reason, hint, verdict.rule);
  if (verdict.needsRequests) {
    return refuse(
      "its rules name methods or paths, and this is not HTTP",
      `berth net show ${machine.policy.machineName}`,
    );
  }
  const guarded = refuseOpaque(machine, outbound);
  if (guarded) return guarded;
  // Many sites share an address, so a name is only as good as the name that the server is shown.
  const namesMatter = machine.policy.mode === "open" ? machine.policy.deny.length > 0 : !isIP(host);
  if (opening.kind !== "tls") {
    const mayHideHttp = WEB_PORTS.includes(port) && opening.kind !== "ssh";
    return mayHideHttp && namesMatter
      ? refuse("only HTTP, TLS and SSH pass on ports 80 and 443", "use another port for other protocols")
      : undefined;
  }
  const { serverName, encrypted, protocols } = opening.hello;
  const mayBeHttp = protocols.length === 0 || offersHttp(opening.hello);
  if (verdict.secrets.length > 0 && mayBeHttp) return refuse("a secret now applies here", "connect again");
  // Mail and databases offer no protocol either, so where writes are only recorded such a hello is left alone.
  const scrutiny = scrutinyOf(machine.policy, outbound);
  const isWeb = mayBeHttp && (scrutiny === "matched" || WEB_PORTS.includes(port) || offersHttp(opening.hello));
  if (scrutiny !== "none" && isWeb) return refuse("its writes now go by the ledger", "connect again");
  const hidesName = encrypted || (serverName === undefined && WEB_PORTS.includes(port) && !isIP(host));
  return hidesName && namesMatter
    ? refuse("the TLS hello does not show the server's name", "connect again")
    : undefined;
}

/** Waits for the client's first bytes. If none come it dials, since the server may be the one to begin. */
async function awaitOpening(machine: Machine, socket: Socket, outbound: Outbound | undefined) {
  const enough = Promise.withResolvers<void>();
  using timers = new DisposableStack();
  const after = (ms: number, act: () => void) => timers.disposed || timers.use(setTimeout(act, ms));
  const speak = () => enough.resolve();
  const early: { dialled?: Dialling } = {};

  const verdict = outbound && machine.judge(outbound);
  const isWebPort = WEB_PORTS.includes(socket.localPort ?? 0);
  if (isWebPort) after(LIMITS.setUpMs, speak);
  else if (
    !outbound ||
    !verdict ||
    verdict instanceof Refusal ||
    verdict.needsRequests ||
    refuseOpaque(machine, outbound)
  )
    after(REFUSED_WAIT_MS, speak);
  else {
    after(SILENCE_MS, () => {
      early.dialled = dialling(machine, outbound);
      void early.dialled.then((upstream) => {
        if (upstream instanceof Refusal) return void after(REFUSED_WAIT_MS, speak);
        if (timers.disposed) return;
        upstream.allowHalfOpen = true;
        upstream.on("readable", speak).on("close", speak);
        timers.defer(() => upstream.off("readable", speak));
      });
    });
  }
  const opening = await readOpening(socket, enough.promise);
  // Another protocol may begin as TLS does by chance, as MongoDB's does with a message of 790 bytes.
  if (opening.kind === "malformed" && !isWebPort) opening.kind = "other";
  return { opening, ...early };
}

/** Relays a connection for as long as the policy lets it, or says why it will not. */
async function tryRelay(
  machine: Machine,
  socket: Socket,
  {
    outbound,
    opening,
    dialled,
  }: { outbound: Outbound; opening: Opening & { unread?: Buffer }; dialled?: Dialling | undefined },
): Promise<Refusal | undefined> {
  const protocol = opening.kind === "tls" ? "tls" : "tcp";
  function judge(): Allowed | Refusal {
    const verdict = machine.judge(outbound);
    return verdict instanceof Refusal ? verdict : (whyNotRelay(machine, outbound, verdict, opening) ?? verdict);
  }
  const before = judge();
  const upstream = before instanceof Refusal ? before : await (dialled ?? dialling(machine, outbound));
  if (upstream instanceof Refusal) return upstream;
  const verdict = judge();
  if (verdict instanceof Refusal) {
    upstream.destroy();
    return verdict;
  }

  machine.allowed(protocol, outbound, verdict);
  if (opening.unread) upstream.write(opening.unread);
  relay(socket, upstream);
  if (socket.destroyed) return undefined;
  const stopReviewing = machine.onChange(() => {
    const now = judge();
    if (!(now instanceof Refusal)) return;
    if (machine.judge(outbound) instanceof Refusal) machine.refused(protocol, outbound, now);
    cut(socket);
    cut(upstream);
  });
  socket.once("close", stopReviewing);
  return undefined;
}

export async function serveConnection(machine: Machine, socket: Socket): Promise<void> {
  // The socket is transparent: its own address is the one that the machine dialled.
  const { localAddress: address, localPort: port } = socket;
  if (address === undefined || port === undefined) return void socket.destroy();
  // With no name for a stand-in (the shared one, or one from another host), TLS or HTTP may still give it.
  const dialledHost = isStandIn(address) ? machine.standIns.nameOf(address) : address;
  const refuse = (refusal: Refusal, protocol: "tcp" | "tls" = "tcp") => {
    machine.refused(protocol, { host: dialledHost ?? address, port }, refusal);
    cut(socket);
  };
  if (machine.connections.size >= LIMITS.connections) return refuse(tooMany("connections"));
  machine.connections.add(socket);
  socket.once("close", () => machine.connections.delete(socket));
  if (address === GATEWAY_ADDRESS && port === 53) return serveDnsStream(machine, socket);

  const { opening, dialled } = await awaitOpening(
    machine,
    socket,
    dialledHost ? { host: dialledHost, port } : undefined,
  );
  const discardDialled = () => void dialled?.then((unused) => unused instanceof Refusal || unused.destroy());
  if (socket.destroyed) return discardDialled();

  if (opening.kind === "http1" || opening.kind === "http2") {
    discardDialled();
    return intercept(machine, socket, { host: dialledHost, port, plain: opening.kind });
  }

  const sent = opening.kind === "tls" ? opening.hello.serverName : undefined;
  const serverName = sent === undefined || sent === dialledHost ? sent : canonicalName(sent);
  const host = dialledHost ?? serverName;
  let refusal: Refusal | undefined;
  if (opening.kind === "malformed" || (sent !== undefined && serverName === undefined)) {
    discardDialled();
    return refuse(new Refusal(400, "its first bytes are neither whole nor well formed", "check the client"));
  } else if (host === undefined) {
    refusal = new Refusal(403, "the address stands for no name", "look the name up again, or use TLS or HTTP");
  } else if (serverName !== undefined && serverName !== host && !isIP(host)) {
    refusal = namesDisagree(serverName, "the TLS hello", host);
  } else {
    refusal = await tryRelay(machine, socket, { outbound: { host, port, alias: serverName }, opening, dialled });
  }
  if (!refusal) return;

  discardDialled();
  if (opening.kind !== "tls" || host === undefined) return refuse(refusal);
  // A dial that failed is explained only where the client surely speaks HTTP.
  const isFailure = refusal.status !== 403;
  if (isFailure && port !== 443 && !offersHttp(opening.hello)) return refuse(refusal);
  return intercept(machine, socket, { host, port, tls: { serverName }, failure: isFailure ? refusal : undefined });
}
