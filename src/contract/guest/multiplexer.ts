// Many channels over one byte stream. Only the host opens them, so a guest cannot make the host hold more.
import { type Channel, type ChannelPort, createChannel } from "./channel.ts";
import {
  createFrameReader,
  decodeJson,
  encodeFrame,
  encodeJson,
  type Frame,
  MAX_PAYLOAD_BYTES,
  PROTOCOL_VERSION,
  ProtocolError,
} from "./frames.ts";

export interface Multiplexer {
  /** Takes the next piece of the byte stream. After a ProtocolError, drop the connection. */
  feed(piece: Uint8Array): void;
  /** Throws a RangeError if the request does not fit in a frame. */
  open(request: unknown): Channel;
  /** The byte stream is gone: every channel, now and later, fails with `reason`. */
  fail(reason: Error): void;
}

export interface MultiplexerOptions {
  write(bytes: Uint8Array): void;
  /** While the byte stream is backed up, a promise that resolves when it has drained. */
  congestion(): Promise<void> | undefined;
  /** The version that the other side speaks. It may throw. */
  onHello(version: number): void;
  /** The agent's side sets this. */
  onOpen?(request: unknown, channel: Channel): void;
  /** The error for a channel that the other side closed, with a fault or with null. */
  closeReason(fault: unknown): Error;
}

export function createMultiplexer(options: MultiplexerOptions): Multiplexer {
  const ports = new Map<number, ChannelPort>();
  let lastChannel = 0;
  let greeted = false;
  let failure: Error | undefined;

  function emit(frame: Frame): void {
    if (!failure) options.write(encodeFrame(frame));
  }

  function add(id: number): Channel {
    const port = createChannel({
      emit: (type, payload) => emit({ type, channel: id, payload }),
      congestion: () => options.congestion(),
      release: () => ports.delete(id),
    });
    ports.set(id, port);
    if (failure) port.fail(failure);
    return port.channel;
  }

  function greet({ type, payload }: Frame): void {
    if (greeted || type !== "hello") throw new ProtocolError(`a ${type} frame out of turn`);
    const hello = decodeJson(payload);
    const version = typeof hello === "object" && hello && "version" in hello ? hello.version : undefined;
    if (typeof version !== "number") throw new ProtocolError("a greeting with no version");
    greeted = true;
    options.onHello(version);
  }

  function onFrame(frame: Frame): void {
    if (!greeted || frame.type === "hello") return greet(frame);
    if (frame.type === "open") {
      if (ports.has(frame.channel)) throw new ProtocolError("a channel that is already open");
      return options.onOpen?.(decodeJson(frame.payload), add(frame.channel));
    }
    // Frames for a channel that was closed here may still have been on their way.
    const port = ports.get(frame.channel);
    if (frame.type === "close") port?.fail(options.closeReason(decodeJson(frame.payload)));
    else port?.deliver(frame);
  }

  emit({ type: "hello", channel: 0, payload: encodeJson({ version: PROTOCOL_VERSION }) });

  return {
    feed: createFrameReader({ acceptsOpen: options.onOpen !== undefined, onFrame }),
    open(request) {
      const payload = encodeJson(request);
      if (payload.length > MAX_PAYLOAD_BYTES.open) throw new RangeError(`a request of ${payload.length} bytes`);
      do lastChannel = (lastChannel + 1) >>> 0;
      while (ports.has(lastChannel));
      emit({ type: "open", channel: lastChannel, payload });
      return add(lastChannel);
    },
    fail(reason) {
      failure ??= reason;
      for (const port of ports.values()) port.fail(failure);
    },
  };
}
