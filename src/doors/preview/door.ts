// The preview door: a request whose Host names a machine's port goes there, and nowhere else.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../../core/core.ts";
import type { Pass } from "../../core/ports/pass.ts";
import { looksLikePreview, parseHost } from "../../core/previews/addresses.ts";
import { admitToPreview, previewRefused } from "../../core/previews/admit.ts";
import { responseOn, type UpgradeHandler, untilOver } from "../ports/upgraded.ts";
import { ask } from "./ask.ts";
import { keepLinkSecret, linkCookie, type PreviewRequest, separateCredentials } from "./credentials.ts";
import { headersForClient, headersForGuest, type Viewpoint } from "./headers.ts";
import { sendPage } from "./pages.ts";
import { isEventStream, relayBody, relayWebSocket } from "./relay.ts";

/** Each is true if it took the request. */
export interface PreviewDoor {
  request: (request: IncomingMessage, response: ServerResponse) => boolean;
  upgrade: UpgradeHandler;
}

interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** Of a request that asks for an upgrade. */
  socket?: Duplex;
}

function peersOf(core: Core, { headers, socket }: IncomingMessage): string {
  // Only a reverse proxy's word on who came before is passed on.
  const earlier = (core.settings.previewScheme && headers["x-forwarded-for"]) || [];
  return [earlier, socket.remoteAddress ?? "unknown"].flat().join(", ");
}

async function forward(
  core: Core,
  { request, response, socket }: Exchange,
  { clean, view, pass, secret }: { clean: PreviewRequest; view: Viewpoint; pass: Pass; secret: string | undefined },
): Promise<void> {
  const signal = untilOver(response, pass);
  const headers = headersForGuest(clean.headers, view, peersOf(core, request));
  const hasBody = headers["transfer-encoding"] !== undefined || Number(headers["content-length"]) > 0;
  if (socket && (hasBody || request.headers.upgrade?.toLowerCase() !== "websocket")) {
    throw new BerthError("unsupported", "a preview upgrades only to a WebSocket", {
      hint: "for other protocols, use `berth forward`",
    });
  }
  if (socket) Object.assign(headers, { connection: "Upgrade", upgrade: "websocket" });

  using awake = pass.keepAwake();
  try {
    const { head, guest, upgraded } = await ask(
      pass,
      { ...clean, headers, body: hasBody ? request : undefined },
      signal,
    );
    // These two stay open for as long as a page does, so only what they carry counts.
    if (upgraded || isEventStream(head)) awake[Symbol.dispose]();
    const answered = headersForClient(head.headers, view);
    if (secret && answered.location)
      answered.location = keepLinkSecret(answered.location, { origin: view.origin, target: clean.target }, secret);
    try {
      if (socket && upgraded) await relayWebSocket({ headers: answered, client: socket, guest, pass });
      else await relayBody({ head, headers: answered, response, pass, signal });
    } finally {
      guest.destroy();
    }
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  }
}

async function serve(core: Core, exchange: Exchange): Promise<void> {
  const { method = "GET", url: target = "", headers } = exchange.request;
  const name = parseHost(core.settings, headers.host);
  if (!name || !target.startsWith("/")) throw previewRefused();
  const { credentials, clean } = separateCredentials({ method, target, headers }, name.origin);
  const admission = await admitToPreview(core, name, credentials);
  using pass = admission.pass;

  // A browser trades the secret for a cookie, so that it is not left in the address bar. A program is served as it is.
  const opensPage = method === "GET" && !exchange.socket && headers.accept?.includes("text/html");
  if (opensPage && credentials.linkSecret && admission.linkExpiresAt) {
    const cookie = linkCookie(name.origin, credentials.linkSecret, admission.linkExpiresAt);
    const redirect = { location: name.origin + clean.target, "set-cookie": cookie, "cache-control": "no-store" };
    return void exchange.response.writeHead(303, { ...redirect, "content-length": 0 }).end();
  }
  const view = { origin: name.origin, port: name.port, shared: name.shareSecret !== undefined };
  const secret = admission.linkExpiresAt ? credentials.linkSecret : undefined;
  await forward(core, exchange, { clean, view, pass, secret });
}

/** `beside` says whether this listener also serves the API. It then takes only what looks like a preview. */
export function createPreviewDoor(core: Core, { beside }: { beside: "api" | "nothing" }): PreviewDoor {
  const takes = (request: IncomingMessage): boolean => beside === "nothing" || looksLikePreview(request.headers.host);
  const servedElsewhere = beside === "api" && core.settings.previewListen !== undefined;

  function take(exchange: Exchange): true {
    const { request, response } = exchange;
    (servedElsewhere ? Promise.reject(previewRefused()) : serve(core, exchange)).catch((err: unknown) => {
      // An answer that cannot be finished must not look complete.
      if (response.headersSent || request.socket.destroyed) return void response.destroy();
      if (!(err instanceof BerthError)) core.log.error({ err }, "a preview failed");
      sendPage(response, err);
    });
    return true;
  }

  return {
    request: (request, response) => takes(request) && take({ request, response }),
    upgrade(request, socket, head) {
      if (!takes(request)) return false;
      socket.unshift(head);
      return take({ request, response: responseOn(request, socket), socket });
    },
  };
}
