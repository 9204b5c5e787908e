// The app is shown the request that it would get on its developer's own computer, at http://localhost:PORT.
// Its answer is translated back, and kept from reaching beyond its own origin.
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { isOwnCookie } from "./credentials.ts";

export interface Viewpoint {
  /** As the browser knows it. */
  origin: string;
  /** In the machine. */
  port: number;
  /** The origin holds a share link's secret. */
  shared: boolean;
}

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings|expect)$/;
/** With underscores too, which CGI and its heirs cannot tell from hyphens. */
const FORWARDING = /^(forwarded|x[-_]forwarded[-_].*|x[-_]real[-_]ip|berth[-_].*)$/;
/** These act on more than the one origin, or send the browser to another server for it. */
const FAR_REACHING = /^(clear-site-data|alt-svc|set-cookie2)$/;
const LOCAL_ADDRESS = /^(?:https?:)?\/\/(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])(?::(\d+))?(?=[/?#]|$)/i;

function endToEnd(headers: IncomingHttpHeaders, unwanted: RegExp): IncomingHttpHeaders {
  const named = headers.connection?.toLowerCase().split(/\s*,\s*/) ?? [];
  // Without its length, a body would be read as the next message.
  const isHop = (name: string): boolean => HOP_BY_HOP.test(name) || (named.includes(name) && name !== "content-length");
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !isHop(name) && !unwanted.test(name)));
}

/** What follows the origin, if this address is the app's own inside the machine. */
function afterLocalOrigin(address: string, port: number): string | undefined {
  const match = LOCAL_ADDRESS.exec(address);
  return match && Number(match[1] ?? 80) === port ? address.slice(match[0].length) : undefined;
}

export function headersForGuest(given: IncomingHttpHeaders, view: Viewpoint, peers: string): OutgoingHttpHeaders {
  const { origin, referer, ...headers } = endToEnd(given, FORWARDING);
  const local = new URL(`http://localhost:${view.port}`);
  const isOwn = origin === view.origin;
  // A page on the visitor's own localhost is another site, though it has the name that the app knows itself by.
  const posesAsLocal = (address: string): boolean => afterLocalOrigin(address, view.port) !== undefined;
  // Some frameworks check Origin against Host, and others against X-Forwarded-Host, so the three must agree.
  const forwarded = isOwn ? local : new URL(view.origin);

  if (origin !== undefined) headers.origin = isOwn ? local.origin : posesAsLocal(origin) ? "null" : origin;
  if (referer?.startsWith(`${view.origin}/`)) headers.referer = local.origin + referer.slice(view.origin.length);
  else if (referer !== undefined && !posesAsLocal(referer)) headers.referer = referer;
  if (given["transfer-encoding"] !== undefined) headers["transfer-encoding"] = "chunked";
  return {
    ...headers,
    host: local.host,
    "x-forwarded-for": peers,
    "x-forwarded-host": forwarded.host,
    "x-forwarded-proto": forwarded.protocol.slice(0, -1),
    "x-forwarded-port": forwarded.port || (forwarded.protocol === "https:" ? "443" : "80"),
    "berth-preview-origin": view.origin,
  };
}

function hostOnly(cookie: string): string {
  return cookie
    .split(";")
    .filter((part, at) => at === 0 || !/^\s*domain\s*(=|$)/i.test(part))
    .join(";");
}

export function headersForClient(given: IncomingHttpHeaders, view: Viewpoint): OutgoingHttpHeaders {
  const headers = endToEnd(given, FAR_REACHING);
  for (const name of ["location", "content-location", "access-control-allow-origin"]) {
    const rest = afterLocalOrigin(String(headers[name]), view.port);
    if (rest !== undefined) headers[name] = view.origin + rest;
  }
  headers["set-cookie"] &&= headers["set-cookie"].filter((cookie) => !isOwnCookie(cookie)).map(hostOnly);
  // Otherwise every site that the page links to would be told the secret.
  if (view.shared && headers["referrer-policy"] !== "no-referrer") headers["referrer-policy"] = "same-origin";
  return {
    ...Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined)),
    // Two previews must not join their origins with document.domain.
    "origin-agent-cluster": "?1",
    "x-accel-buffering": "no",
  };
}
