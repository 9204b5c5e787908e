// How a second terminal reaches a running trial: one request on a Unix socket that only root can reach.
import { once } from "node:events";
import { createServer, type IncomingMessage, request } from "node:http";
import { json } from "node:stream/consumers";
import { z } from "zod";
import { BerthError } from "../../src/contract/errors.ts";
import { messageOf, unless } from "../../src/lib/system-errors.ts";
import { PLACE } from "./place.ts";

const FAULTS = ["cut", "mend", "powerOff", "powerOn"] as const;
const Order = z.union([z.object({ fault: z.enum(FAULTS), host: z.string() }), z.object({ stop: z.boolean() })]);
export type Order = z.output<typeof Order>;

/** The process whose network namespace is the hub's, and what Nomad's command line needs there. */
const Trial = z.object({ pid: z.number(), nomadEnv: z.record(z.string(), z.string()) });
export type Trial = z.output<typeof Trial>;

export async function takeOrders(obey: (order: Order) => Promise<Trial>): Promise<Disposable> {
  // One at a time, so that a host is not switched on while it is being switched off.
  let last: Promise<unknown> = Promise.resolve();
  const server = createServer((incoming, response) => {
    last = Promise.all([json(incoming), last])
      .then(([body]) => obey(Order.parse(body)))
      .catch((error: unknown) => ({ failure: messageOf(error) }))
      .then((answer) => response.end(JSON.stringify(answer)));
  });
  await once(server.listen(PLACE.control), "listening");
  return { [Symbol.dispose]: () => server.close() };
}

/** Undefined if no trial listens. */
export async function send(order: Order): Promise<Trial | undefined> {
  const asking = new Promise<IncomingMessage>((resolve, reject) => {
    request({ socketPath: PLACE.control, method: "POST", agent: false }, resolve)
      .on("error", reject)
      .end(JSON.stringify(order));
  });
  const response = await unless(["ENOENT", "ECONNREFUSED"], asking);
  const answer = response && Trial.or(z.object({ failure: z.string() })).parse(await json(response));
  if (!answer || "pid" in answer) return answer;
  throw new BerthError("unavailable", answer.failure, { hint: `Nomad's logs are in ${PLACE.fleet}` });
}
