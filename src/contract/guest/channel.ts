// One call's two directions, each with flow control of its own.
import { MiB } from "../units.ts";
import { decodeJson, encodeJson, type Frame, type FrameType, MAX_PAYLOAD_BYTES, ProtocolError } from "./frames.ts";

/** How much a sender may have unread on one channel. */
export const WINDOW_BYTES = 1 * MiB;
/** Charged for each frame, so that a flood of empty ones is bounded too. */
const FRAME_COST = 256;

export type Item = { type: "message"; value: unknown } | { type: "bytes" | "errorBytes"; data: Uint8Array };

export interface Channel {
  /** Resolves once the other side has room for it. Await each send before the next. */
  send(message: unknown): Promise<void>;
  /** As `send`. The caller may reuse `data` afterwards. */
  write(data: Uint8Array, type?: "bytes" | "errorBytes"): Promise<void>;
  /** The next item, or undefined after the other side's `end`. What arrived before a failure is delivered first. */
  receive(): Promise<Item | undefined>;
  /** Whether `receive` has an item at hand. */
  hasItems(): boolean;
  /** Nothing more will be sent. The other direction stays open. */
  end(): void;
  /** Ends both directions. Calls here fail with `reason`, and the other side is told `fault`. */
  close(reason: Error, fault?: unknown): void;
  /** Why it is closed, if it is. */
  closed(): Error | undefined;
  /** Calls `listener` when either side closes it, or at once if one has. */
  onClose(listener: (reason: Error) => void): void;
}

/** The multiplexer's side of a channel. */
export interface ChannelPort {
  channel: Channel;
  deliver(frame: Frame): void;
  fail(reason: Error): void;
}

const EMPTY = new Uint8Array();

export function createChannel(link: {
  emit(type: FrameType, payload: Uint8Array): void;
  /** Set while the byte stream itself is backed up. */
  congestion(): Promise<void> | undefined;
  release(): void;
}): ChannelPort {
  const queue: Frame[] = [];
  const listeners: ((reason: Error) => void)[] = [];
  let sleepers: (() => void)[] = [];
  let mayStillSend = WINDOW_BYTES;
  let mayStillReceive = WINDOW_BYTES;
  let consumed = 0;
  let ended = false;
  let failure: Error | undefined;

  const change = () => new Promise<void>((resolve) => sleepers.push(resolve));
  function wake(): void {
    const woken = sleepers;
    sleepers = [];
    for (const resolve of woken) resolve();
  }

  async function transmit(type: FrameType, payload: Uint8Array): Promise<void> {
    const cost = payload.length + FRAME_COST;
    // Credit alone is not enough: a peer can grant it and never read.
    for (let congestion = link.congestion(); congestion || mayStillSend < cost; congestion = link.congestion()) {
      if (failure) break;
      void congestion?.then(wake);
      await change();
    }
    if (failure) throw failure;
    mayStillSend -= cost;
    link.emit(type, payload);
  }

  function take({ type, payload }: Frame): Item {
    consumed += payload.length + FRAME_COST;
    if (consumed >= WINDOW_BYTES / 4 && !failure) {
      const credit = Buffer.allocUnsafe(4);
      credit.writeUInt32BE(consumed);
      link.emit("credit", credit);
      mayStillReceive += consumed;
      consumed = 0;
    }
    if (type === "bytes" || type === "errorBytes") return { type, data: payload };
    return { type: "message", value: decodeJson(payload) };
  }

  function fail(reason: Error): void {
    if (failure) return;
    failure = reason;
    link.release();
    wake();
    for (const listener of listeners.splice(0)) listener(reason);
  }

  const channel: Channel = {
    async send(message) {
      const payload = encodeJson(message);
      if (payload.length > MAX_PAYLOAD_BYTES.message) throw new RangeError(`a message of ${payload.length} bytes`);
      await transmit("message", payload);
    },
    async write(data, type = "bytes") {
      const step = MAX_PAYLOAD_BYTES[type];
      for (let at = 0; at < data.length; at += step) await transmit(type, data.subarray(at, at + step));
    },
    async receive() {
      for (;;) {
        const frame = queue.shift();
        if (frame) return take(frame);
        if (ended) return undefined;
        if (failure) throw failure;
        await change();
      }
    },
    hasItems: () => queue.length > 0,
    end() {
      if (!failure) link.emit("end", EMPTY);
    },
    close(reason, fault) {
      if (!failure) link.emit("close", encodeJson(fault));
      // What is dropped here must not pass for a complete stream.
      if (queue.splice(0).length > 0) ended = false;
      fail(reason);
    },
    closed: () => failure,
    onClose(listener) {
      if (failure) listener(failure);
      else listeners.push(listener);
    },
  };

  function deliver(frame: Frame): void {
    if (frame.type === "credit") {
      if (frame.payload.length !== 4) throw new ProtocolError("a malformed credit");
      mayStillSend += Buffer.from(frame.payload).readUInt32BE();
      if (mayStillSend > WINDOW_BYTES) throw new ProtocolError("credit for bytes that were never sent");
    } else if (ended) {
      throw new ProtocolError("a frame after the end of its channel");
    } else if (frame.type === "end") {
      ended = true;
    } else {
      mayStillReceive -= frame.payload.length + FRAME_COST;
      if (mayStillReceive < 0) throw new ProtocolError("more bytes than it had credit for");
      queue.push(frame);
    }
    wake();
  }

  return { channel, deliver, fail };
}

/** The bytes that the other side sends, up to its `end`. */
export async function* bytesOf(channel: Channel): AsyncGenerator<Uint8Array> {
  for (let item = await channel.receive(); item; item = await channel.receive()) {
    if (item.type !== "bytes") throw new ProtocolError(`a ${item.type} frame in a stream of bytes`);
    yield item.data;
  }
}
