import type { IncomingHttpHeaders } from "node:http";
import { BerthError } from "../../contract/errors.ts";

function isOwnPage({ origin, host, "sec-fetch-site": site }: IncomingHttpHeaders): boolean {
  // The browser's own verdict also holds behind a proxy that rewrites Host. A preview is `same-site`, and hostile.
  if (site !== undefined) return site === "same-origin" || site === "none";
  // Browsers send that header only over HTTPS and to loopback. Programs send neither.
  return origin === undefined || (host !== undefined && URL.parse(origin)?.host === host.toLowerCase());
}

/** Of all web pages, only the console may call the API, whatever key another has got hold of. */
export function refuseOtherOrigins(headers: IncomingHttpHeaders): void {
  if (isOwnPage(headers)) return;
  throw new BerthError("forbidden", "a web page of another origin may not call this server", {
    hint: "call it from a program, or use the console; a reverse proxy must pass on Host",
  });
}
