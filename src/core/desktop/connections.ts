// A viewer's connection to the screen, and a program's to the browser. Each passes through a gate that holds the lock.
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../contract/errors.ts";
import { socketPath } from "../../contract/guest/desktop.ts";
import { MiB } from "../../contract/units.ts";
import { delimited } from "../../lib/delimited.ts";
import type { Caller } from "../access/caller.ts";
import { type Core, inBackground } from "../core.ts";
import type { Visit } from "../machines/reach.ts";
import { findMachine } from "../machines/rows.ts";
import { trafficOf } from "../ports/traffic.ts";
import type { Conversation, Peer } from "../sockets/conversation.ts";
import { recordRationed } from "../timeline/rationed.ts";
import { misbehaved } from "./calls.ts";
import { createCdpGate } from "./cdp-gate.ts";
import { release, renewLease } from "./control.ts";
import { holderFor, lockOf, personHasControl, requireControl } from "./lock.ts";
import { createRfbGate } from "./rfb-gate.ts";
import { visitDesktop } from "./start.ts";

/** How soon a quiet connection notices a hand-over. One that carries something looks at once. */
const LOOK_MS = 250;
const CDP_MESSAGE_BYTES = 64 * MiB;
const NUL = Buffer.of(0);

interface Relay {
  fromClient(message: Buffer): Promise<void>;
  fromMachine(piece: Buffer): Promise<void>;
  tick(): Promise<void>;
  ended?(): Promise<void>;
}

const write = (socket: Duplex, bytes: Buffer): Promise<unknown> =>
  new Promise((resolve) => (bytes.length > 0 ? socket.write(bytes, resolve) : resolve(undefined)));

async function converse(
  core: Core,
  caller: Caller,
  here: Visit,
  to: "vnc" | "cdp",
  relayFor: (peer: Peer, socket: Duplex) => Relay,
): Promise<Conversation> {
  const socket = await (await here.guest()).dial({ path: socketPath(to) });
  // A failure shows in the read.
  socket.on("error", () => undefined);
  const note = (kind: string, summary: string, data: object = {}) =>
    recordRationed(core, core.db, caller, { kind, machineId: here.machine.id, data: { to, ...data }, summary });
  const doing = to === "vnc" ? "watching the desktop" : "driving the browser by CDP";

  async function talk(peer: Peer): Promise<void> {
    const relay = relayFor(peer, socket);
    const since = Date.now();
    await note("desktop.connected", `${caller.actor} began ${doing}`);
    const loops = [
      async () => {
        for await (const message of peer.messages) await relay.fromClient(message);
      },
      async () => {
        for await (const piece of socket) await relay.fromMachine(piece as Buffer);
      },
      async () => {
        for (; !socket.destroyed; await sleep(LOOK_MS)) await relay.tick();
      },
    ];
    try {
      await Promise.race(loops.map((loop) => loop()));
    } finally {
      socket.destroy();
      const noted = () =>
        note("desktop.disconnected", `${caller.actor} stopped ${doing}`, { durationMs: Date.now() - since });
      inBackground(core, "end a connection to a desktop", Promise.resolve(relay.ended?.()).then(noted));
    }
  }
  return { talk, [Symbol.dispose]: () => void socket.destroy() };
}

export async function watchDesktop(
  core: Core,
  caller: Caller,
  reference: string,
  { viewer, signal }: { viewer?: string | undefined; signal: AbortSignal },
): Promise<Conversation> {
  const machine = await findMachine(core, caller, reference, "read");
  // A forgotten tab that connects again by itself must not undo an archive.
  if (machine.desired === "archived" || machine.state === "failed") {
    const hint = `berth desktop ${machine.name}`;
    throw new BerthError("machine_not_running", `machine "${machine.name}" is ${machine.state}`, { hint });
  }
  using here = await visitDesktop(core, caller, machine, { signal });
  const holder = holderFor(caller, viewer);
  const traffic = trafficOf(core, caller, machine);

  return await converse(core, caller, here, "vnc", (peer, socket) => {
    const gate = createRfbGate();
    let renewedFor = 0;
    async function pass(piece: Buffer): Promise<void> {
      const driving = holder !== undefined && (await lockOf(core.db, machine.id)).holder === holder;
      const written = write(socket, gate.pass(piece, driving));
      // A machine stays awake under a driver, and not under a watcher.
      if (driving) traffic.needed();
      if (driving && renewedFor < peer.heardAt()) {
        renewedFor = peer.heardAt();
        await renewLease(core.db, machine.id, holder, renewedFor);
      }
      await written;
    }
    return {
      fromClient: pass,
      fromMachine: (piece) => peer.send(piece, "bytes"),
      tick: () => pass(Buffer.alloc(0)),
      async ended() {
        if (holder && peer.hasLeft()) await release(core, caller, machine, { holder, how: "left" });
      },
    };
  });
}

export async function connectToBrowser(
  core: Core,
  caller: Caller,
  reference: string,
  signal: AbortSignal,
): Promise<Conversation> {
  const machine = await findMachine(core, caller, reference, "operate");
  await requireControl(core.db, machine);
  using here = await visitDesktop(core, caller, machine, { mode: "browser", signal });
  const { era } = await requireControl(core.db, machine);
  const traffic = trafficOf(core, caller, machine);
  const { message, hint } = personHasControl(machine);

  return await converse(core, caller, here, "cdp", (peer, socket) => {
    const gate = createCdpGate(`${message}: ${hint}`, era);
    const messagesIn = delimited(0, CDP_MESSAGE_BYTES);
    const turn = `cdp:${crypto.randomUUID()}`;
    async function pass(fromClient: Buffer[], fromBrowser: Buffer[]): Promise<void> {
      // In turn, so that the gate never sees an older lock after a newer one. The writes are awaited outside it.
      const writes = await core.ownTurns.take(turn, async () => {
        const { toClient, toBrowser } = gate.pass(await lockOf(core.db, machine.id), fromClient, fromBrowser);
        if (toBrowser.length > 0) traffic.needed();
        const inward = Buffer.concat(toBrowser.flatMap((each) => [each, NUL]));
        return [write(socket, inward), ...toClient.map((each) => peer.send(each, "text"))];
      });
      await Promise.all(writes);
    }
    function cut(piece: Buffer): Buffer[] {
      try {
        return messagesIn(piece).filter((each) => each.length > 0);
      } catch (cause) {
        throw misbehaved("sent a DevTools message of more than 64M", cause);
      }
    }
    return {
      fromClient: (call) => pass([call], []),
      fromMachine: (piece) => pass([], cut(piece)),
      tick: () => pass([], []),
    };
  });
}
