// E2B's protocol, on the API's listener. It has two halves: calls about sandboxes, which carry an API key, and calls
// into one, which carry its token or a signature.
import type { IncomingMessage, ServerResponse } from "node:http";
import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../../core/core.ts";
import type { Admit } from "../http/credentials.ts";
import { bytesOf } from "../http/request.ts";
import { serveApi } from "./api.ts";
import { type Method, serveConnect } from "./connect.ts";
import { enter } from "./entry.ts";
import { type Exchange, sendJson } from "./exchange.ts";
import { apiFailure, sandboxFailure } from "./failures.ts";
import { fileMethods } from "./files.ts";
import { processMethods } from "./processes.ts";
import { serveTransfer } from "./transfers.ts";
import { createWatchMethods } from "./watches.ts";

const CLIENT_LEFT = new Error("the client closed the connection");

/** Paths this common are E2B's only when its credentials come with them. */
function halfOf({ headers }: IncomingMessage, path: string, query: Exchange["query"]): "api" | "sandbox" | undefined {
  if (/^\/(v2\/)?sandboxes(\/|$)/.test(path)) return "api";
  if (/^\/(process\.Process|filesystem\.Filesystem)\//.test(path)) return "sandbox";
  if (headers["x-api-key"] && /^\/(v[23]\/)?(snapshots|templates|secrets|volumes)(\/|$)/.test(path)) return "api";
  const forSandbox = headers["x-access-token"] ?? headers["e2b-sandbox-id"] ?? query.signature;
  return forSandbox !== undefined && (path === "/files" || path === "/health") ? "sandbox" : undefined;
}

async function serveHealth(exchange: Exchange): Promise<void> {
  const { machine, paused } = (await enter(exchange)).sandbox;
  if (!paused && machine.state !== "failed") return void exchange.response.writeHead(204).end();
  throw new BerthError("machine_not_running", `it is ${paused ? "paused" : "failed"}`, {
    hint: "connect() resumes it",
  });
}

/** Some clients read no answer until they have sent all. `resume` would not do: a reader that gave up may still hold it. */
async function discardRest(request: IncomingMessage): Promise<void> {
  if (!request.complete) for await (const _piece of bytesOf(request));
}

/** What it returns is true if it took the request. */
export function createE2bDoor(
  core: Core,
  admit: Admit,
): (request: IncomingMessage, response: ServerResponse) => boolean {
  const service = (name: string, methods: Record<string, Method>) =>
    Object.entries(methods).map(([method, serve]) => [`/${name}/${method}`, serve] as const);
  const methods = new Map<string, Method>([
    ...service("process.Process", processMethods),
    ...service("filesystem.Filesystem", { ...fileMethods, ...createWatchMethods(core) }),
  ]);

  function serveSandbox(exchange: Exchange): Promise<void> {
    if (exchange.path === "/health") return serveHealth(exchange);
    return exchange.path === "/files" ? serveTransfer(exchange) : serveConnect(exchange, methods.get(exchange.path));
  }

  return (request, response) => {
    if (request.url?.startsWith("/v1/")) return false;
    const [path = "", search] = (request.url ?? "").split(/\?(.*)/s);
    const query = Object.fromEntries(new URLSearchParams(search));
    const half = halfOf(request, path, query);
    if (!half) return false;

    const left = new AbortController();
    response.once("close", () => response.writableFinished || left.abort(CLIENT_LEFT));
    const exchange = { core, admit, request, response, path, query, signal: left.signal };
    void (half === "api" ? serveApi : serveSandbox)(exchange)
      .catch((err: unknown) => {
        if (!(err instanceof BerthError) && !left.signal.aborted)
          core.log.error({ err, path }, "an E2B request failed");
        if (response.writableEnded) return;
        // A download that cannot be finished must not look complete.
        if (response.headersSent) return void response.destroy();
        const { status, body } = (half === "api" ? apiFailure : sandboxFailure)(err);
        if (status === 429 || status === 503) response.setHeader("retry-after", "1");
        sendJson(response, status, body);
      })
      .then(() => discardRest(request))
      // The client has gone.
      .catch(() => undefined);
    return true;
  };
}
