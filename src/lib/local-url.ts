import { isIPv6 } from "node:net";

export const inUrl = (host: string): string => (isIPv6(host) ? `[${host}]` : host);

/** How a client on this host reaches a listener. */
export function localUrl(listen: { host: string; port: number }, tls: boolean): string {
  const host = listen.host === "0.0.0.0" || listen.host === "::" ? "127.0.0.1" : listen.host;
  return `${tls ? "https" : "http"}://${inUrl(host)}:${listen.port}`;
}
