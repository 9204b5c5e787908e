// The company proxy that the server's host goes through.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { unescape } from "node:querystring";
import { inRange, parseAddress, parseRange } from "../contract/network/addresses.ts";
import type { GatewaySettings } from "../contract/network/control.ts";
import type { Endpoint } from "../contract/network/decide.ts";
import { Refusal } from "./refusals.ts";

function parseProxy(variable: string, text: string | undefined): URL | undefined {
  if (!text) return undefined;
  const url = URL.parse(text.includes("://") ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error(`${variable} is not an http:// or https:// URL`);
  return url;
}

/** One entry of NO_PROXY: `*`, a range, or a domain with its subdomains and perhaps a port. */
function exempts(entry: string, { host, port }: Endpoint): boolean {
  const [, name = "", onlyPort] = /^(.*?)(?::(\d+))?$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  const [range, address] = [parseRange(name), parseAddress(host)];
  if (range) return address !== undefined && inRange(address, range);
  const domain = name.replace(/^\*?\./, "");
  return name === "*" || host === domain || host.endsWith(`.${domain}`);
}

export function chooseProxy(settings: GatewaySettings["proxy"]): (to: Endpoint, plainHttp: boolean) => URL | undefined {
  const [http, https] = [parseProxy("HTTP_PROXY", settings.http), parseProxy("HTTPS_PROXY", settings.https)];
  const exceptions = settings.except.toLowerCase().match(/[^\s,]+/g) ?? [];
  return (endpoint, plainHttp) => {
    const proxy = plainHttp ? http : https;
    return proxy && !exceptions.some((entry) => exempts(entry, endpoint)) ? proxy : undefined;
  };
}

export function proxyCredentials({ username, password }: URL): Record<string, string> {
  if (!username) return {};
  const credentials = Buffer.from(`${unescape(username)}:${unescape(password)}`).toString("base64");
  return { "Proxy-Authorization": `Basic ${credentials}` };
}

/** A proxy dials what this URL names, so it is made from the endpoint that was judged and never from `Host`. */
export function urlForProxy({ host, port }: Endpoint, target: string): string {
  return `http://${host}${port === 80 ? "" : `:${port}`}${target === "*" ? "" : target}`;
}

/** Turns a connection to a proxy into one to the endpoint. */
export async function tunnel(socket: Socket, proxy: URL, { host, port }: Endpoint, signal: AbortSignal): Promise<void> {
  const path = `${host}:${port}`;
  const headers = { Host: path, Connection: "keep-alive", ...proxyCredentials(proxy) };
  const asking = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
  const [response, , early] = (await once(asking, "connect", { signal })) as [IncomingMessage, Socket, Buffer];
  if (response.statusCode !== 200) {
    throw new Refusal(502, `the host's proxy answered ${response.statusCode}`, "ask whoever runs that proxy");
  }
  if (early.length > 0) socket.unshift(early);
}
