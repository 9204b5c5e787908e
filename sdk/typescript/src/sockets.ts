import type { Api, Call } from "./wire/api.ts";
import type { RouteName } from "./wire/routes.ts";
import { targetOf } from "./wire/target.ts";

/** The address of a WebSocket route, with a ticket for one connection in it. */
export async function socketUrl(api: Api, route: RouteName, { params, query, signal }: Call): Promise<string> {
  const json = { path: targetOf(route, params).path };
  const { ticket, url } = await api.json<{ ticket: string; url: string }>("createSocketTicket", { json, signal });
  // The server knows only its own listener, and not the proxy or the name by which this client reached it.
  const server = /^https?:/.test(api.address) ? api.address.replace(/^http/, "ws") : url;
  return new URL(targetOf(route, params, { ticket, ...query }).path, server).href;
}
