import type { Socket } from "node:net";
import { type Answer, decode, encode, type Packet, RECURSION_AVAILABLE, RECURSION_DESIRED } from "dns-packet";
import { INSIDE_DOOR } from "../contract/network/addresses.ts";
import { decideLookup } from "../contract/network/decide.ts";
import { canonicalName } from "../contract/network/rule.ts";
import { LIMITS } from "./limits.ts";
import type { Machine } from "./machine.ts";
import { explainDenial } from "./refusals.ts";

const [NO_ERROR, FORMAT_ERROR, NO_SUCH_NAME, NOT_IMPLEMENTED] = [0, 1, 3, 4];
const MAX_QUERY_BYTES = 1232;
const HEADER_BYTES = 12;

/** Gives the address for a name, and how many seconds it may be cached. */
export type Lookup = (name: string) => { address: string; ttl: number };

/** Answers one query from what the gateway knows, so none ever leaves the host. Garbage gets no answer. */
export function answerQuery(message: Buffer, lookUp: Lookup): Buffer | undefined {
  if (message.length < HEADER_BYTES || message.length > MAX_QUERY_BYTES) return undefined;
  let query: Packet;
  try {
    // Only the question matters, so the counts of other records are zeroed rather than followed.
    query = decode(Buffer.from(message).fill(0, 6, HEADER_BYTES));
  } catch {
    // The library throws at malformed input.
    return undefined;
  }
  if (query.type !== "query") return undefined;
  const flags = query.flags ?? 0;
  const reply = (code: number, rest: Packet = {}) =>
    encode({
      type: "response",
      id: query.id,
      flags: (flags & RECURSION_DESIRED) | RECURSION_AVAILABLE | code,
      ...rest,
    });

  const [question, ...more] = query.questions ?? [];
  if ((flags & 0x7800) !== 0) return reply(NOT_IMPLEMENTED);
  if (!question || more.length > 0) return reply(FORMAT_ERROR);
  const questions = [question];
  const name = canonicalName(question.name);
  if (!name || name.endsWith(".arpa")) return reply(NO_SUCH_NAME, { questions });
  // No AAAA record keeps clients on IPv4, and no HTTPS record keeps them from QUIC and from hiding the server's name.
  if (question.type !== "A" || question.class !== "IN") return reply(NO_ERROR, { questions });
  const { address, ttl } = lookUp(name);
  const answers: Answer[] = [{ type: "A", name: question.name, ttl, data: address }];
  return reply(NO_ERROR, { questions, answers });
}

/** A denied name gets an address too, so that the client connects and can be told why. */
export function answerFor(machine: Machine, message: Buffer): Buffer | undefined {
  if (!machine.mayQuery()) return undefined;
  return answerQuery(message, (name) => {
    if (name === INSIDE_DOOR.name) return { address: INSIDE_DOOR.address, ttl: 300 };
    const denial = decideLookup(machine.policy, name);
    if (denial) {
      const { message: reason, hint, rule } = explainDenial(machine.policy, { host: name, port: 443 }, denial);
      machine.decisions.record({ kind: "denied", protocol: "dns", target: name, rule, reason, hint, secrets: [] });
    }
    const address = machine.standIns.addressOf(name, { machineId: machine.id, allowed: !denial });
    return { address, ttl: denial ? 0 : 300 };
  });
}

/** DNS over TCP: each message follows its length. */
export function serveDnsStream(machine: Machine, socket: Socket): void {
  let unread = Buffer.alloc(0);
  socket.setTimeout(LIMITS.setUpMs, () => socket.destroy()).on("end", () => socket.end());
  socket.on("data", (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 2 && unread.length >= 2 + unread.readUInt16BE()) {
      const end = 2 + unread.readUInt16BE();
      const answer = answerFor(machine, unread.subarray(2, end));
      if (!answer || socket.writableNeedDrain) return void socket.destroy();
      socket.write(Buffer.concat([Buffer.from([answer.length >> 8, answer.length & 0xff]), answer]));
      unread = unread.subarray(end);
    }
  });
}
