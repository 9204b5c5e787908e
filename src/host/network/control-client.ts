import { connect } from "node:net";
import { BerthError } from "../../contract/errors.ts";
import { type Call, GatewayMessage, type NetworkEvent, readMessages } from "../../contract/network/control.ts";
import type { Ledger } from "../interface/network.ts";

const DEADLINE_MS = 20_000;

export interface ControlClient {
  protocol: number;
  call(call: Call): Promise<unknown>;
  /** Resolves when the connection ends, with the cause if there was one. */
  closed: Promise<Error | undefined>;
  close(): void;
}

/** Connects to a running gateway. Resolves to nothing if none answers. */
export function connectToGateway(
  path: string,
  onEvent: (event: NetworkEvent) => void,
  ledger: Ledger,
): Promise<ControlClient | undefined> {
  const socket = connect(path);
  const connected = Promise.withResolvers<ControlClient | undefined>();
  const closed = Promise.withResolvers<Error | undefined>();
  const waiting = new Map<number, PromiseWithResolvers<unknown>>();
  let lastId = 0;

  const gone = () =>
    new BerthError("unavailable", "the gateway stopped answering", { hint: "it is being restarted: try again" });
  const deadline = () => setTimeout(() => socket.destroy(new Error("the gateway did not answer in time")), DEADLINE_MS);

  async function call(message: Call): Promise<unknown> {
    if (socket.destroyed) throw gone();
    const [id, answer] = [++lastId, Promise.withResolvers<unknown>()];
    waiting.set(id, answer);
    socket.write(`${JSON.stringify({ id, ...message })}\n`);
    using _deadline = deadline();
    return await answer.promise.finally(() => waiting.delete(id));
  }

  const greeting = deadline();
  readMessages(socket, (raw) => {
    const message = GatewayMessage.parse(raw);
    if (message.type === "events") return message.events.forEach((event) => onEvent(event));
    if (message.type === "ledger") {
      // A gateway that misses the answer takes it that the ledger failed.
      const answering = ledger(message.call).then((answer) => call({ call: "ledger", to: message.id, answer }));
      return void Promise.allSettled([answering]);
    }
    if (message.type === "hello") {
      clearTimeout(greeting);
      return connected.resolve({ protocol: message.protocol, call, closed: closed.promise, close: () => socket.end() });
    }
    if (message.error === undefined) waiting.get(message.id)?.resolve(message.result);
    else waiting.get(message.id)?.reject(new Error(`the gateway refused: ${message.error}`));
  });
  socket.on("error", closed.resolve).on("close", () => {
    clearTimeout(greeting);
    connected.resolve(undefined);
    closed.resolve(undefined);
    for (const answer of waiting.values()) answer.reject(gone());
  });
  return connected.promise;
}
