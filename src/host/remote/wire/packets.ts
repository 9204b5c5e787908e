// Values of any size on a channel, whose frames are small. Each starts a frame, with its length.
import type { z } from "zod";
import { BerthError } from "../../../contract/errors.ts";
import type { Channel } from "../../../contract/guest/channel.ts";
import { ProtocolError } from "../../../contract/guest/frames.ts";
import { formatSize, MiB } from "../../../contract/units.ts";
import { decodeValue, encodeValue, type Marker } from "./values.ts";

const MAX_PACKET_BYTES = 128 * MiB;

export function pack(value: unknown, mark?: Parameters<typeof encodeValue>[1]): Buffer {
  const body = encodeValue(value, mark);
  if (body.length > MAX_PACKET_BYTES) {
    const message = `${formatSize(body.length)} is too much to pass between a server and a host at once`;
    throw new BerthError("too_large", message, { hint: "ask for less at a time" });
  }
  const length = Buffer.allocUnsafe(4);
  length.writeUInt32BE(body.length);
  return Buffer.concat([length, body]);
}

/** The value itself and not the schema's copy, which would drop the fields that only a newer host knows. */
export function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const issue = schema.safeParse(value).error?.issues[0];
  if (issue) throw new ProtocolError(`a malformed value (${issue.code} at "${issue.path.join(".").slice(0, 100)}")`);
  return value as T;
}

export interface Packets {
  channel: Channel;
  /** Resolves once the other side has room for it. Packets leave in the order of the calls. */
  send(packet: Buffer): Promise<void>;
  /** For what nobody waits on. If the channel has closed, whoever reads it finds that out. */
  post(value: unknown): void;
  receive<T>(schema: z.ZodType<T>, revive?: (...marker: Marker) => unknown): Promise<T>;
}

export function packetsOn(channel: Channel): Packets {
  let sending: Promise<unknown> = Promise.resolve();

  function send(packet: Buffer): Promise<void> {
    const sent = sending.then(() => channel.write(packet));
    sending = sent.catch(() => undefined);
    return sent;
  }

  async function frame(): Promise<Buffer> {
    const item = await channel.receive();
    if (item?.type !== "bytes" || item.data.length === 0) throw new ProtocolError("something other than a packet");
    return Buffer.from(item.data.buffer, item.data.byteOffset, item.data.length);
  }

  return {
    channel,
    send,
    post: (value) => void send(pack(value)),
    async receive(schema, revive) {
      const first = await frame();
      const length = first.length < 4 ? Number.POSITIVE_INFINITY : first.readUInt32BE(0);
      if (length > MAX_PACKET_BYTES || first.length - 4 > length) throw new ProtocolError("a packet of a wrong length");
      let body = first.subarray(4);
      if (body.length < length) {
        const whole = Buffer.allocUnsafeSlow(length);
        for (let at = body.copy(whole); at < length; at += body.copy(whole, at)) {
          body = await frame();
          if (at + body.length > length) throw new ProtocolError("a packet of a wrong length");
        }
        body = whole;
      }
      return checked(schema, decodeValue(body, revive));
    },
  };
}
