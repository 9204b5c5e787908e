// Every WebSocket of the API, each with the function of core that opens it.
import { desktopRoutes } from "../../contract/api/desktop.ts";
import type { Route } from "../../contract/api/route.ts";
import { MiB } from "../../contract/units.ts";
import { connectToBrowser, watchDesktop } from "../../core/desktop/connections.ts";
import type { Conversation } from "../../core/sockets/conversation.ts";
import type { Call } from "../http/endpoint.ts";

export interface SocketRoute {
  route: Route;
  /** The most that one message from the client may hold. */
  messageBytes: number;
  open(call: Record<keyof Call, unknown>): Promise<Conversation>;
}

function socket<R extends Route>(route: R, messageBytes: number, open: (call: Call<R>) => Promise<Conversation>) {
  return { route, messageBytes, open: open as SocketRoute["open"] };
}

export const SOCKETS: SocketRoute[] = [
  socket(desktopRoutes.watchDesktop, 2 * MiB, ({ core, caller, params, query, signal }) =>
    watchDesktop(core, caller, params.machine, { viewer: query.viewer, signal }),
  ),
  socket(desktopRoutes.connectToBrowser, 64 * MiB, ({ core, caller, params, signal }) =>
    connectToBrowser(core, caller, params.machine, signal),
  ),
];
