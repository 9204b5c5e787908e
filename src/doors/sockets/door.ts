// WebSockets on the API's port. A program sends its key as usual; a page sends a ticket.
import type { IncomingMessage } from "node:http";
import { unescape as decode } from "node:querystring";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import { BerthError } from "../../contract/errors.ts";
import type { Caller } from "../../core/access/caller.ts";
import type { Core } from "../../core/core.ts";
import { redeemTicket } from "../../core/sockets/tickets.ts";
import { refuseOtherOrigins } from "../console/origin.ts";
import type { Admit } from "../http/credentials.ts";
import { readQuery } from "../http/request.ts";
import { sendProblem } from "../http/response.ts";
import { responseOn, type UpgradeHandler } from "../ports/upgraded.ts";
import { SOCKETS } from "./routes.ts";
import { talk } from "./talk.ts";

/** Each can hold a large message in the server's memory. */
const CONNECTIONS_PER_PATH = 32;

export function webSocketNeeded(): BerthError {
  return new BerthError("invalid_argument", "this route is a WebSocket", {
    hint: "open it with a WebSocket client, through proxies that pass on the Upgrade header",
  });
}

export function createSockets(core: Core, admit: Admit, { fromRoot }: { fromRoot: boolean }): UpgradeHandler {
  const open = new Map<string, number>();
  const routes = SOCKETS.map((each) => ({
    ...each,
    pattern: new RegExp(`^${each.route.path.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`),
    server: new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: each.messageBytes }),
  }));

  function count(key: string): Disposable {
    const before = open.get(key) ?? 0;
    if (before >= CONNECTIONS_PER_PATH) {
      const hint = "close some, and try again";
      throw new BerthError("rate_limited", `this already has ${CONNECTIONS_PER_PATH} connections open`, { hint });
    }
    open.set(key, before + 1);
    return {
      [Symbol.dispose]() {
        const left = (open.get(key) ?? 1) - 1;
        if (left === 0) open.delete(key);
        else open.set(key, left);
      },
    };
  }

  function callerOf(request: IncomingMessage, path: string, ticket: string | undefined): Promise<Caller> {
    if (ticket === undefined) return admit(request, fromRoot);
    refuseOtherOrigins(request.headers);
    return redeemTicket(core, ticket, path);
  }

  async function serve(
    { route, pattern, server, ...entry }: (typeof routes)[number],
    [request, client, head]: Parameters<UpgradeHandler>,
    path: string,
  ): Promise<void> {
    const gone = new AbortController();
    client.on("error", () => undefined).once("close", () => gone.abort());
    try {
      const query = readQuery(route, request.url ?? "") as { ticket?: string };
      const caller = await callerOf(request, path, query.ticket);
      if (request.headers.upgrade?.toLowerCase() !== "websocket") throw webSocketNeeded();
      const named = Object.entries(pattern.exec(path)?.groups ?? {});
      const params = Object.fromEntries(named.map(([name, value]) => [name, decode(value)]));
      using _counted = count(`${caller.projectId} ${decode(path)}`);
      using conversation = await entry.open({ core, caller, params, query, body: undefined, signal: gone.signal });
      let talking: Promise<void> | undefined;
      // It calls back at once, or else has answered a bad handshake itself.
      server.handleUpgrade(request, client, head, (socket) => {
        talking = talk(core, caller, socket, conversation);
      });
      await talking;
    } catch (err) {
      if (client.destroyed) return;
      if (!(err instanceof BerthError)) core.log.error({ err }, "a WebSocket cannot be opened");
      sendProblem(responseOn(request, client), err);
    }
  }

  return (request: IncomingMessage, client: Duplex, head: Buffer) => {
    const [path = ""] = (request.url ?? "").split("?");
    const found = request.method === "GET" && routes.find(({ pattern }) => pattern.test(path));
    if (found) void serve(found, [request, client, head], path);
    return Boolean(found);
  };
}
