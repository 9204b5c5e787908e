// One try at one call, on one connection.
import type { z } from "zod";
import { BerthError } from "../../../contract/errors.ts";
import { ProtocolError } from "../../../contract/guest/frames.ts";
import { errorOf, faultOf } from "../wire/faults.ts";
import { closeChannel, FINISHED } from "../wire/line.ts";
import { checked, pack, packetsOn } from "../wire/packets.ts";
import { Piece, Reply, type Request } from "../wire/protocol.ts";
import type { Marker } from "../wire/values.ts";
import type { Connection } from "./link.ts";

/** A request as bytes, and the parts of it that stay here. */
export interface Prepared {
  name: string;
  packet: Buffer;
  signal?: AbortSignal;
  upload?: AsyncIterable<unknown>;
  callbacks: ((args: unknown) => void)[];
}

export function prepare(request: Request, reports: z.ZodType<unknown[]> | undefined): Prepared {
  const name = request.path.join(".");
  const kept: Omit<Prepared, "packet"> = { name, callbacks: [] };
  function mark(thing: object): Marker | undefined {
    if (thing instanceof AbortSignal && thing === (kept.signal ??= thing)) return ["signal", null];
    if (typeof thing === "function") {
      if (!reports) throw new TypeError(`${name} has a callback, and no \`reports\` in the table of methods`);
      return ["callback", kept.callbacks.push((args) => thing(...checked(reports, args))) - 1];
    }
    if (!(Symbol.asyncIterator in thing) || kept.upload) return undefined;
    kept.upload = thing as AsyncIterable<unknown>;
    return ["stream", null];
  }
  const packet = pack(request, mark);
  return { ...kept, packet };
}

export interface Exchange extends Disposable {
  id: number;
  connection: Connection;
  answer<T>(schema: z.ZodType<T>): Promise<T>;
  /** After the answer. Leaving it ends the call, even before its first item or during a wait. */
  items<T>(schema: z.ZodType<T>): AsyncIterableIterator<T>;
}

/** An abort ends a `read` at once. Otherwise it is passed on and the answer awaited, as the host may have work to undo. */
export function beginExchange(
  connection: Connection,
  id: number,
  call: Prepared,
  manner: "read" | "once" | "keep",
): Exchange {
  const { signal } = call;
  const packets = packetsOn(connection.open({ type: "call", id, keep: manner === "keep" }));
  const { channel } = packets;
  let waitsForHost = manner !== "read";
  let left = false;
  let pulled = false;
  let uploadFailure: { error: unknown } | undefined;

  function abort(): void {
    if (waitsForHost) closeChannel(connection.open({ type: "abort", id, reason: faultOf(signal?.reason, 2048) }));
    else closeChannel(channel);
  }
  signal?.addEventListener("abort", abort);
  channel.onClose(() => signal?.removeEventListener("abort", abort));
  if (signal?.aborted) abort();
  void packets.send(call.packet);

  function leave(): void {
    left = true;
    closeChannel(channel);
  }

  async function upload(source: AsyncIterable<unknown>): Promise<void> {
    try {
      for await (const value of source) await packets.send(pack({ type: "item", value } satisfies Piece));
      packets.post({ type: "end" } satisfies Piece);
    } catch (error) {
      if (channel.closed()) return;
      uploadFailure = { error };
      packets.post({ type: "error", fault: faultOf(error) } satisfies Piece);
    }
  }

  function explain(error: unknown): unknown {
    if (error === FINISHED && signal?.aborted) return signal.reason;
    if (error !== FINISHED && !(error instanceof ProtocolError)) return error;
    const what = error instanceof ProtocolError ? error.message : "no answer";
    return new BerthError("internal", `host "${connection.identity.name}" sent ${what} for ${call.name}`, {
      hint: "check that it runs the same Berth as the servers, and read its log",
    });
  }

  async function answer<T>(schema: z.ZodType<T>): Promise<T> {
    for (;;) {
      const reply = await packets.receive(Reply);
      if (reply.type === "answer") return checked(schema, reply.value);
      if (reply.type === "aborted") throw FINISHED;
      if (reply.type === "error") throw uploadFailure ? uploadFailure.error : errorOf(reply.fault);
      if (reply.type === "report") call.callbacks[reply.callback]?.(reply.args);
      else if (call.upload && !pulled) {
        pulled = true;
        void upload(call.upload);
      }
    }
  }

  function items<T>(schema: z.ZodType<T>): AsyncIterableIterator<T> {
    waitsForHost = false;
    if (signal?.aborted) abort();
    const iterator: AsyncIterableIterator<T> = {
      [Symbol.asyncIterator]: () => iterator,
      async next() {
        try {
          const piece = await packets.receive(Piece);
          if (piece.type === "item") return { done: false, value: checked(schema, piece.value) };
          if (piece.type === "error") throw errorOf(piece.fault);
        } catch (error) {
          if (!left) {
            leave();
            throw explain(error);
          }
        }
        leave();
        return { done: true, value: undefined };
      },
      async return() {
        leave();
        return { done: true, value: undefined };
      },
    };
    return iterator;
  }

  return {
    id,
    connection,
    answer: (schema) =>
      answer(schema).catch((error: unknown) => {
        leave();
        throw explain(error);
      }),
    items,
    [Symbol.dispose]: leave,
  };
}
