// All that reaches past ssh2's public interface. The tests in test/ssh fail if an upgrade changes any of it.
import { createRequire } from "node:module";
import type { Connection, ServerChannel, Session } from "ssh2";

const CHANNEL_REQUEST = 98;
const [WINDOW_BYTES, PACKET_BYTES] = [2 * 1024 * 1024, 32 * 1024];

export type OnOpened = (error: Error | undefined, channel: ServerChannel) => void;

interface Protocol {
  channelClose(channel: number): void;
  channelOpenFail(channel: number, reason: number, description: string): void;
  openssh_authAgent(channel: number, window: number, packet: number): void;
}

interface ConnectionInternals {
  _protocol: Protocol;
  _chanMgr: { add(onOpened: OnOpened): number; remove(channel: number): void };
}

const internalsOf = (client: Connection) => client as Connection & ConnectionInternals;

/** ssh2's server takes a request for agent forwarding, and has no call that opens the channel. */
export function openAgentChannel(client: Connection, onOpened: OnOpened): void {
  const { _protocol, _chanMgr } = internalsOf(client);
  _protocol.openssh_authAgent(_chanMgr.add(onOpened), WINDOW_BYTES, PACKET_BYTES);
}

/** SSH has room to say why a channel is refused, which ssh2's `reject` leaves empty. */
export function rejectWith(client: Connection, reject: () => void, why: string): void {
  const { _protocol } = internalsOf(client);
  const refuse = _protocol.channelOpenFail.bind(_protocol);
  _protocol.channelOpenFail = (channel, reason) => refuse(channel, reason, why);
  try {
    reject();
  } finally {
    Reflect.deleteProperty(_protocol, "channelOpenFail");
  }
}

/** ssh2 neither answers nor forgets the close of a session that never ran anything. */
export function closeUnusedSession(client: Connection, session: Session): void {
  const { _protocol, _chanMgr } = internalsOf(client);
  const { incoming, outgoing }: Record<"incoming" | "outgoing", { id: number }> = Reflect.get(session, "_chanInfo");
  _chanMgr.remove(incoming.id);
  _protocol.channelClose(outgoing.id);
}

/**
 * ssh2 keeps a write that had to wait for the window even after sending it, and sends it again in place of a later
 * write to the other stream. Call this after each write, and never have two under way.
 */
export function forgetLastWrite(channel: ServerChannel): void {
  Object.assign(channel, { _chunk: undefined, _chunkcb: undefined, _chunkErr: undefined, _chunkcbErr: undefined });
}

/** ssh2 would loop for ever on a write to a client that takes packets of no bytes. */
export function takesData(channel: ServerChannel): boolean {
  const outgoing: { packetSize?: number; state?: string } = Object(channel.outgoing);
  return outgoing.state === "open" && (outgoing.packetSize ?? 0) >= 256;
}

/** The modes in a `pty-req` message (RFC 4254, 6.2 and 8), by opcode. Undefined for any other message. */
function readTerminalModes(message: Buffer): Record<number, number> | undefined {
  const after = (at: number): number => (at + 4 <= message.length ? at + 4 + message.readUInt32BE(at) : Infinity);
  if (after(5) !== 16 || message.toString("latin1", 9, 16) !== "pty-req") return undefined;
  const modes: Record<number, number> = {};
  for (let at = after(17) + 16 + 4; at + 5 <= message.length; at += 5) {
    const opcode = message.readUInt8(at);
    if (opcode === 0 || opcode >= 160) break;
    modes[opcode] = message.readUInt32BE(at + 1);
  }
  return modes;
}

// ssh2 starts one byte too far into the modes, and so finds none. They are read here, just before it sees them.
const latestModes = new WeakMap<Protocol, Record<number, number>>();
const handlers: Record<typeof CHANNEL_REQUEST, (protocol: Protocol, message: Buffer) => unknown> = createRequire(
  import.meta.url,
)("ssh2/lib/protocol/handlers.js");
const handleRequest = handlers[CHANNEL_REQUEST];
handlers[CHANNEL_REQUEST] = (protocol, message) => {
  const modes = readTerminalModes(message);
  if (modes) latestModes.set(protocol, modes);
  return handleRequest(protocol, message);
};

/** For a `pty` event's listener. */
export function terminalModesOf(client: Connection): Record<number, number> {
  return latestModes.get(internalsOf(client)._protocol) ?? {};
}
