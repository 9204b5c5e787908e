// Hears what a host has to tell: boots that ended, the gateway's questions for the ledger, and connections from inside.
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { hasCode } from "../../../contract/errors.ts";
import { within } from "../../../lib/waiting.ts";
import type { BootRef } from "../../interface/machines.ts";
import type { Ledger } from "../../interface/network.ts";
import { HostUnreachableError } from "../../interface/reach.ts";
import { closeChannel } from "../wire/line.ts";
import { pack, packetsOn } from "../wire/packets.ts";
import { News } from "../wire/protocol.ts";
import type { Connection, Link } from "./link.ts";
import { admitSocket } from "./sockets.ts";

const RETRY_MS = 1000;
const LAST_ANSWERS_MS = 30_000;
/** Beyond this many unanswered, the host has to wait. */
const MAX_OPEN_QUESTIONS = 1024;

export interface Listeners {
  exits: ((boot: BootRef) => void)[];
  ledger: PromiseWithResolvers<Ledger>;
  inside: PromiseWithResolvers<(machineId: string, connection: Duplex) => void>;
}

async function hear(connection: Connection, displace: boolean, listeners: Listeners, over: AbortSignal): Promise<void> {
  const packets = packetsOn(connection.open({ type: "steward", displace }));
  const resign = (): void => packets.post("resign");
  using cleanUp = new DisposableStack();
  cleanUp.defer(() => closeChannel(packets.channel));
  over.addEventListener("abort", resign);
  cleanUp.defer(() => over.removeEventListener("abort", resign));
  const open = new Set<Promise<unknown>>();

  async function respond(news: Exclude<News, { type: "dismissed" }>): Promise<void> {
    if (news.type === "inside") {
      const take = await listeners.inside.promise;
      return admitSocket(connection, news.offer, (socket) => take(news.machineId, socket));
    }
    if (news.type === "exit") for (const listener of listeners.exits) listener(news.boot);
    const answer = news.type === "ledger" ? await (await listeners.ledger.promise)(news.call) : undefined;
    await packets.send(pack({ id: news.id, answer }));
  }

  for (let news = await packets.receive(News); news.type !== "dismissed"; news = await packets.receive(News)) {
    // The host takes a missing answer for a failure, and tells of an exit again.
    const answering = Promise.allSettled([respond(news)]).then((): boolean => open.delete(answering));
    open.add(answering);
    if (open.size >= MAX_OPEN_QUESTIONS) await Promise.race(open);
  }
  // So that a change of steward fails no machine's request.
  await within(Promise.all(open), LAST_ANSWERS_MS);
}

/**
 * The first subscription displaces whoever has the place. Later ones take it only if it is free, so a steward that was
 * cut off and replaced cannot push its successor out when it comes back.
 */
export function beSteward(link: Link, listeners: Listeners, log: Logger): Disposable {
  const over = new AbortController();

  async function subscribe(): Promise<void> {
    for (let displace = true; ; displace = false) {
      const connection = await within(link.eventually(), undefined, over.signal);
      if (!connection || over.signal.aborted) return;
      await hear(connection, displace, listeners, over.signal).catch(async (err: unknown) => {
        if (err instanceof HostUnreachableError || over.signal.aborted) return;
        if (!hasCode(err, "in_use")) log.error({ err, host: connection.identity.name }, "cannot hear a host's news");
        await sleep(RETRY_MS, undefined, { ref: false });
      });
    }
  }

  // It fails only when the link is disposed of.
  void Promise.allSettled([subscribe()]);
  return { [Symbol.dispose]: () => over.abort() };
}
