// The REST door: routing, and the steps that every request takes.

import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import { BerthError } from "../../contract/errors.ts";
import { recipeSchema } from "../../contract/recipe-schema.ts";
import { type Caller, requireOperator } from "../../core/access/caller.ts";
import { idempotently } from "../../core/access/idempotency.ts";
import type { Core } from "../../core/core.ts";
import { sharedOwner } from "../../core/live/copied-requests.ts";
import type { Admit } from "./credentials.ts";
import type { Endpoint } from "./endpoint.ts";
import { ENDPOINTS } from "./handlers/index.ts";
import { createMetrics } from "./metrics.ts";
import { openApiDocument } from "./openapi.ts";
import { readBody, readIdempotencyKey, readQuery } from "./request.ts";
import { sendAnswer, sendProblem, sendText } from "./response.ts";

export type RequestHandler = (request: IncomingMessage, response: ServerResponse) => void;

interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  params: Record<string, string>;
  signal: AbortSignal;
  admit(): Promise<Caller>;
}

const CLIENT_LEFT = new Error("the client closed the connection");

async function serve(core: Core, { route, ...endpoint }: Endpoint, exchange: Exchange): Promise<void> {
  const { request, response, params, signal } = exchange;
  const admitted = await exchange.admit();
  const query = readQuery(route, request.url ?? "");
  const key = route.method === "POST" ? readIdempotencyKey(request) : undefined;
  const { body, text } = await readBody(route, request);
  const work = (caller: Caller): Promise<unknown> => endpoint.answer({ core, caller, params, query, body, signal });
  const answer = await (key === undefined
    ? work(admitted)
    : idempotently(
        core,
        admitted,
        {
          key,
          content: `${request.url} ${text}`,
          storeAnswer: !route.rejoins,
          owner: await sharedOwner(core, admitted, { path: route.path, body }),
        },
        work,
      ));
  await sendAnswer(route, response, answer, signal);
}

/** `fromRoot` is for the socket that only root can open, where a request needs no key. */
export function createApi(
  core: Core,
  admit: Admit,
  served = ENDPOINTS,
): (listener: { fromRoot: boolean }) => RequestHandler {
  const app = new Hono<{ Bindings: HttpBindings & { fromRoot: boolean } }>();
  const metrics = createMetrics(core);

  function on(method: string, route: string, work: (exchange: Exchange) => Promise<void> | void): void {
    app.on(method, route.replace(/\{(\w+)\}/g, ":$1"), async (context) => {
      const { incoming: request, outgoing: response, fromRoot } = context.env;
      const began = performance.now();
      const left = new AbortController();
      response.once("close", () => response.writableFinished || left.abort(CLIENT_LEFT));
      let actor: string | undefined;
      try {
        await work({
          request,
          response,
          params: context.req.param(),
          signal: left.signal,
          async admit() {
            const caller = await admit(request, fromRoot);
            actor = caller.actor;
            return caller;
          },
        });
      } catch (err) {
        if (!(err instanceof BerthError) && !left.signal.aborted)
          core.log.error({ err, method, route }, "a request failed");
        if (!response.headersSent) sendProblem(response, err);
        // A download that cannot be finished must not look complete.
        else if (!response.writableEnded) response.destroy();
      }
      const ms = performance.now() - began;
      metrics.observe({ method, route, status: response.statusCode }, ms / 1000);
      core.log.debug({ method, route, status: response.statusCode, ms: Math.round(ms), actor }, "request");
      return RESPONSE_ALREADY_SENT;
    });
  }

  let document: string | undefined;
  on("GET", "/healthz", ({ response }) => sendText(response, 200, "application/json", '{"status":"ok"}'));
  on("GET", "/v1/openapi.json", ({ response }) => {
    document ??= JSON.stringify(openApiDocument());
    sendText(response, 200, "application/json", document);
  });
  let schema: string | undefined;
  on("GET", "/v1/berth.schema.json", ({ response }) => {
    schema ??= JSON.stringify(recipeSchema());
    sendText(response, 200, "application/schema+json", schema);
  });
  on("GET", "/metrics", async (exchange) => {
    requireOperator(await exchange.admit(), "read");
    sendText(exchange.response, 200, metrics.contentType, await metrics.render());
  });
  for (const endpoint of served)
    on(endpoint.route.method, endpoint.route.path, (exchange) => serve(core, endpoint, exchange));

  const hint = "/v1/openapi.json lists the routes";
  for (const [path, endpoints] of Map.groupBy(ENDPOINTS, (endpoint) => endpoint.route.path)) {
    const allowed = endpoints.map((endpoint) => endpoint.route.method).join(", ");
    on("ALL", path, ({ request, response }) => {
      response.setHeader("allow", allowed);
      throw new BerthError("method_not_allowed", `${path} takes ${allowed}, not ${request.method}`, { hint });
    });
  }
  on("ALL", "*", ({ request }) => {
    throw new BerthError(
      "not_found",
      `there is no route ${request.method} ${request.url?.split("?")[0]?.slice(0, 200)}`,
      { hint },
    );
  });

  return ({ fromRoot }) => {
    const listener = getRequestListener((request, bindings) => app.fetch(request, { ...bindings, fromRoot }), {
      overrideGlobalObjects: false,
      hostname: "localhost",
    });
    return (request, response) => void listener(request, response);
  };
}
