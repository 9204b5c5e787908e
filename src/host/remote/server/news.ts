// What a host has to tell goes to one server, its steward.
import type { Duplex } from "node:stream";
import { BerthError } from "../../../contract/errors.ts";
import type { Channel } from "../../../contract/guest/channel.ts";
import type { LedgerAnswer, LedgerCall } from "../../../contract/network/ledger.ts";
import type { Host } from "../../interface/host.ts";
import { closeChannel } from "../wire/line.ts";
import { type Packets, packetsOn } from "../wire/packets.ts";
import { Heard, type News } from "../wire/protocol.ts";
import type { Offers } from "./sockets.ts";

/** As long as the gateway waits for a server that restarts. */
const AWAY_MS = 3000;

interface Steward {
  packets: Packets;
  offers: Offers;
}

/** Something to tell. A lasting one is told to each steward in turn, until one has answered. */
interface Item {
  lasting: boolean;
  told?: Steward;
  tell(id: number, steward: Steward): News;
  settle(answer: unknown): void;
}

export interface Stewardship {
  subscribe(channel: Channel, offers: Offers, displace: boolean): void;
}

const taken = (): BerthError =>
  new BerthError("in_use", "another server is this host's steward", { hint: "nothing needs to be done" });

export function openStewardship(host: Pick<Host, "machines" | "network">): Stewardship {
  /** In the order in which they happened, which the ledger relies on. */
  const items = new Map<number, Item>();
  const ends = new Map<string, Promise<unknown>>();
  let steward: Steward | undefined;
  let lastId = 0;

  function settle(id: number, answer?: unknown): void {
    items.get(id)?.settle(answer);
    items.delete(id);
  }

  function tell(id: number, item: Item): void {
    if (!steward) return;
    const news = item.tell(id, steward);
    item.told = steward;
    steward.packets.post(news);
    if (news.type === "inside") items.delete(id);
  }

  function add(lasting: boolean, news: Item["tell"]): Promise<unknown> {
    const { promise, resolve } = Promise.withResolvers<unknown>();
    const id = ++lastId;
    const item: Item = { lasting, tell: news, settle: resolve };
    items.set(id, item);
    tell(id, item);
    if (!item.told && !lasting) setTimeout(() => item.told || settle(id), AWAY_MS).unref();
    return promise;
  }

  function ask(call: LedgerCall): Promise<unknown> {
    const news = (id: number): News => ({ type: "ledger", id, call });
    if (call.call !== "end") return add(false, news);
    // An outcome keeps its place ahead of a retry of its request, however often the gateway repeats it.
    const asked = ends.get(call.attempt) ?? add(true, news).finally(() => ends.delete(call.attempt));
    ends.set(call.attempt, asked);
    return asked;
  }

  host.machines.onExit((boot) => void add(true, (id) => ({ type: "exit", id, boot })));
  host.network.serveLedger((call) => ask(call) as Promise<LedgerAnswer | undefined>);
  host.network.onInsideConnection((machineId: string, socket: Duplex) => {
    const unheard = add(false, (_, { offers }) => ({ type: "inside", machineId, offer: offers.offer(socket) }));
    void unheard.then(() => socket.destroy());
  });

  function dismiss(leaving: Steward): void {
    if (steward !== leaving) return;
    steward = undefined;
    leaving.packets.post({ type: "dismissed" } satisfies News);
  }

  async function hear(from: Steward): Promise<void> {
    for (;;) {
      const heard = await from.packets.receive(Heard);
      if (heard === "resign") dismiss(from);
      else settle(heard.id, heard.answer);
    }
  }

  return {
    subscribe(channel, offers, displace) {
      if (steward && !displace) return closeChannel(channel, taken());
      if (steward) dismiss(steward);
      const own = { packets: packetsOn(channel), offers };
      steward = own;
      for (const [id, item] of items) if (item.lasting || !item.told) tell(id, item);
      hear(own).catch((error: unknown) => {
        closeChannel(channel, error);
        if (steward === own) steward = undefined;
        // It may or may not have acted on these, which is what no answer means to the gateway.
        for (const [id, item] of items) if (!item.lasting && item.told === own) settle(id);
      });
    },
  };
}
