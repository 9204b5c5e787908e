// Takes Berth's own credentials out of a request, so that what is left can go to the guest.
import type { IncomingHttpHeaders } from "node:http";
import { PROJECT_HEADER } from "../../contract/api/access.ts";
import { PREVIEW_KEY_HEADER } from "../../contract/api/previews.ts";
import { LINK_PARAMETER } from "../../core/previews/addresses.ts";
import type { PreviewCredentials } from "../../core/previews/admit.ts";

const API_KEY = /(?:berth|e2b)_[0-9a-f]{64}/;
const OWN_COOKIE = /^[\s=]*(?:__Host-)?berth_preview\s*=(.*)$/is;
const MOST_COOKIES = 8;

export interface PreviewRequest {
  method: string;
  /** The path and query. */
  target: string;
  headers: IncomingHttpHeaders;
}

export const isOwnCookie = (cookie: string): boolean => OWN_COOKIE.test(cookie);

/** Over HTTPS, the prefix keeps a neighbouring host from setting or shadowing it. */
export function linkCookie(origin: string, secret: string, expiresAt: number): string {
  const cookie = `berth_preview=${secret}; Path=/; Max-Age=${Math.ceil((expiresAt - Date.now()) / 1000)}; HttpOnly; SameSite=Lax`;
  return origin.startsWith("https:") ? `__Host-${cookie}; Secure` : cookie;
}

/** The rest of the address stays byte for byte as it was. */
function takeLinkSecret(address: string): { rest: string; secret?: string | undefined } {
  const [path = "", query] = address.split(/\?(.*)/s);
  const prefix = `${LINK_PARAMETER}=`;
  const { own = [], other = [] } = Object.groupBy(query?.split("&") ?? [], (pair) =>
    pair.startsWith(prefix) ? "own" : "other",
  );
  if (own.length === 0) return { rest: address };
  return { rest: other.length > 0 ? `${path}?${other.join("&")}` : path, secret: own[0]?.slice(prefix.length) };
}

/** A program holds no cookie, so a redirect hands its secret on, if it stays within the preview. */
export function keepLinkSecret(location: string, from: { origin: string; target: string }, secret: string): string {
  const next = URL.parse(location, from.origin + from.target);
  if (!next?.href.startsWith(`${from.origin}/`)) return location;
  next.search += `${next.search && "&"}${LINK_PARAMETER}=${secret}`;
  return next.href;
}

/**
 * Previews under one domain are one site to a browser, so SameSite does not keep one from riding on another's cookie.
 * It counts only for the preview's own requests, and for following a link to it.
 */
function cookieCounts({ method, headers }: PreviewRequest, origin: string): boolean {
  const site = headers["sec-fetch-site"];
  if (site === "same-origin" || site === "none") return true;
  if (site !== undefined) return method === "GET" && headers["sec-fetch-dest"] === "document";
  return headers.origin === undefined || headers.origin === origin;
}

export function separateCredentials(
  request: PreviewRequest,
  origin: string,
): { credentials: PreviewCredentials; clean: PreviewRequest } {
  const [keyHeader, projectHeader] = [PREVIEW_KEY_HEADER.toLowerCase(), PROJECT_HEADER.toLowerCase()];
  const {
    [keyHeader]: key,
    [projectHeader]: project,
    "e2b-traffic-access-token": trafficToken,
    authorization,
    cookie,
    referer,
    ...headers
  } = request.headers;
  const bearer = API_KEY.exec(authorization ?? "")?.[0];
  const cookies = cookie?.split(/;\s*/) ?? [];
  const theirs = cookies.filter((each) => !isOwnCookie(each));
  const ours = cookieCounts(request, origin) ? cookies.flatMap((each) => OWN_COOKIE.exec(each)?.[1] ?? []) : [];
  const link = takeLinkSecret(request.target);

  if (authorization !== undefined && !bearer) headers.authorization = authorization;
  if (theirs.length > 0) headers.cookie = theirs.join("; ");
  if (referer !== undefined) headers.referer = takeLinkSecret(referer).rest;
  return {
    credentials: {
      apiKey: key?.toString() ?? bearer,
      project: project?.toString(),
      linkSecret: link.secret,
      trafficToken: trafficToken?.toString(),
      cookieSecrets: ours.slice(-MOST_COOKIES),
    },
    clean: { method: request.method, target: link.rest, headers },
  };
}
