// Carries out one call from a server.
import type { Duplex } from "node:stream";
import type { Logger } from "pino";
import { BerthError } from "../../../contract/errors.ts";
import type { Channel } from "../../../contract/guest/channel.ts";
import type { ConnectionHandler, GuestListener } from "../../interface/guest.ts";
import { errorOf, faultOf } from "../wire/faults.ts";
import { closeChannel } from "../wire/line.ts";
import { type Packets, pack, packetsOn } from "../wire/packets.ts";
import { Piece, type Reply, Request, type Step } from "../wire/protocol.ts";
import { isWay, type Way, waysIn } from "../wire/ways.ts";
import type { Running, Target } from "./running.ts";
import type { Offers } from "./sockets.ts";

/** Progress that a server does not read is dropped. */
const MAX_UNSENT_REPORTS = 1000;

export interface Desk {
  root: Target;
  offers: Offers;
  log: Logger;
  /** One of this server's other calls. */
  find(id: number): Running | undefined;
}

const memberAt = (object: unknown, path: string[]): unknown =>
  path.reduce((part, name) => Object.getOwnPropertyDescriptor(part ?? {}, name)?.value, object);

export const constantsOf = ({ table, object }: Target): Record<string, unknown> =>
  Object.fromEntries(
    waysIn(table).flatMap(([path, way]) => (way.kind === "constant" ? [[path.join("."), memberAt(object, path)]] : [])),
  );

function lookUp(
  { table, object }: Target,
  { path, args }: Step,
): { way: Way; invoke: (...more: unknown[]) => unknown } {
  const [way, method] = [memberAt(table, path), memberAt(object, path)];
  if (typeof way === "object" && way && isWay(way) && way.kind !== "news" && typeof method === "function")
    return { way, invoke: (...more) => method.call(memberAt(object, path.slice(0, -1)), ...args, ...more) };
  throw new BerthError("unsupported", `this host's Berth has no ${path.join(".")}`, {
    hint: "upgrade the hosts before the servers",
  });
}

async function targetOf(desk: Desk, { via, on }: Request): Promise<Target> {
  if (on !== undefined) {
    const held = desk.find(on)?.held;
    if (!held) throw new Error("the handle has been released");
    return held;
  }
  if (!via) return desk.root;
  const { way, invoke } = lookUp(desk.root, via);
  if (way.kind !== "view") throw new Error(`${via.path.join(".")} has no methods`);
  return { table: way.table, object: (await invoke()) as object };
}

async function* uploaded(packets: Packets): AsyncGenerator {
  packets.post({ type: "pull" } satisfies Reply);
  for (;;) {
    const piece = await packets.receive(Piece);
    if (piece.type === "end") return;
    if (piece.type === "error") throw errorOf(piece.fault);
    yield piece.value;
  }
}

function reporter(packets: Packets, callback: number): (...args: unknown[]) => void {
  let unsent = 0;
  return (...args) => {
    if (unsent >= MAX_UNSENT_REPORTS) return;
    unsent++;
    void Promise.allSettled([packets.send(pack({ type: "report", callback, args } satisfies Reply))]).then(
      () => unsent--,
    );
  };
}

const answerOf = (value: unknown): Buffer => pack({ type: "answer", value } satisfies Reply);

async function sendItems(packets: Packets, items: AsyncIterable<unknown>): Promise<Buffer> {
  const iterator = items[Symbol.asyncIterator]();
  // Also during a wait for its next item.
  packets.channel.onClose(() => void Promise.allSettled([iterator.return?.()]));
  await packets.send(answerOf(undefined));
  for (let next = await iterator.next(); !next.done; next = await iterator.next())
    await packets.send(pack({ type: "item", value: next.value } satisfies Piece));
  return pack({ type: "end" } satisfies Piece);
}

async function listen(desk: Desk, packets: Packets, start: (handler: ConnectionHandler) => unknown): Promise<Buffer> {
  const answered = Promise.withResolvers<void>();
  const listener = (await start((socket, peer) => {
    const value = { offer: desk.offers.offer(socket), peer };
    void answered.promise.then(() => packets.post({ type: "item", value } satisfies Piece));
  })) as GuestListener;
  packets.channel.onClose(() => listener.close());
  void packets.send(answerOf({ port: listener.port, path: listener.path }));
  answered.resolve();
  await listener.closed;
  return pack({ type: "end" } satisfies Piece);
}

function hold(desk: Desk, call: Running, channel: Channel, target: Target & { object: AsyncDisposable }): Buffer {
  let released: Promise<void> | undefined;
  const release = (): Promise<void> => (released ??= Promise.resolve(target.object[Symbol.asyncDispose]()));
  call.held = { ...target, release };
  channel.onClose(() => void release().catch((err: unknown) => desk.log.warn({ err }, "cannot release a handle")));
  return answerOf(constantsOf(target));
}

/** Resolves to the call's last packet. */
async function perform(desk: Desk, call: Running, packets: Packets, request: Request): Promise<Buffer> {
  if (request.on !== undefined && request.path.length === 0)
    return answerOf(await desk.find(request.on)?.held?.release());
  const { way, invoke } = lookUp(await targetOf(desk, request), request);
  switch (way.kind) {
    case "stream":
    case "opened":
      return sendItems(packets, (await invoke()) as AsyncIterable<unknown>);
    case "socket": {
      const socket = (await invoke()) as Duplex;
      call.dialled = true;
      return answerOf(desk.offers.offer(socket));
    }
    case "listener":
      return listen(desk, packets, invoke);
    case "view":
      await invoke();
      return answerOf(undefined);
    case "handle":
      return hold(desk, call, packets.channel, { table: way.table, object: (await invoke()) as AsyncDisposable });
    default:
      return answerOf(await invoke());
  }
}

export async function answerCall(desk: Desk, call: Running, channel: Channel, keep: boolean): Promise<void> {
  const packets = packetsOn(channel);
  const { signal } = call.abort;

  function revive(tag: string, detail: unknown): unknown {
    if (tag === "signal") return signal;
    return tag === "stream" ? uploaded(packets) : reporter(packets, Number(detail));
  }

  function failureOf(err: unknown, { path }: Request): Buffer {
    if (signal.aborted && err === signal.reason) return pack({ type: "aborted" } satisfies Reply);
    // Only the message crosses, so the stack is kept here.
    if (!(err instanceof BerthError) && !signal.aborted) desk.log.warn({ err, call: path.join(".") }, "a call failed");
    return pack({ type: "error", fault: faultOf(err) } satisfies Reply);
  }

  try {
    const request = await packets.receive(Request, revive);
    // A request can still be read after its connection was lost, when its server may be sending it again.
    if (channel.closed()) return;
    const last = call.kept ?? perform(desk, call, packets, request).catch((err: unknown) => failureOf(err, request));
    if (keep) call.kept = last;
    await packets.send(await last);
  } catch (error) {
    closeChannel(channel, error);
  }
}
