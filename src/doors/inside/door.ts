// http://berth.internal: the REST API as a machine sees it. src/core/inside/reach.ts says what that is.
import type { Server } from "node:http";
import type { Duplex } from "node:stream";
import { routeGroups } from "../../contract/api/index.ts";
import type { Route } from "../../contract/api/route.ts";
import { BerthError } from "../../contract/errors.ts";
import type { Core } from "../../core/core.ts";
import { answerInside, isOpenInside, notFromInside } from "../../core/inside/reach.ts";
import { callerInside } from "../../core/inside/self.ts";
import { createApi } from "../http/api.ts";
import type { Admit } from "../http/credentials.ts";
import type { Call, Endpoint } from "../http/endpoint.ts";
import { ENDPOINTS } from "../http/handlers/index.ts";
import { createRateLimit } from "../http/rate-limit.ts";

const RATE = { perSecond: 20, burst: 400 };
/** These read much of a task each time, so they have a slower rate as well. */
const SEARCHES = new Set([
  "getBrief",
  "searchAttempts",
  "listDecisions",
  "listOnceRuns",
  "listEffects",
  "listEvents",
  "streamEvents",
  "verifyTimeline",
]);
const SEARCH_RATE = { perSecond: 2, burst: 120 };
const FIRST_REQUEST_MS = 30_000;

const NAMES = new Map<Route, string>(
  Object.values(routeGroups).flatMap((group) => Object.entries(group).map(([name, route]) => [route, name] as const)),
);

function confined(core: Core, endpoint: Endpoint, limitSearches: (actor: string) => void): Endpoint {
  const { method, path, summary } = endpoint.route;
  const name = NAMES.get(endpoint.route) ?? "";
  // With no schemas, so that nothing of a refused request is even read.
  if (!isOpenInside(name))
    return { route: { method, path, summary }, answer: () => Promise.reject(notFromInside(`${method} ${path}`)) };
  return {
    route: endpoint.route,
    answer(given) {
      const call = given as Call;
      if (SEARCHES.has(name)) limitSearches(call.caller.actor);
      return answerInside(core, name, call, (checked) => endpoint.answer({ ...call, ...checked }));
    },
  };
}

/** `server` listens nowhere. It is handed each machine's connections. */
export function openInsideDoor(core: Core, server: Server): void {
  const arrivedFrom = new WeakMap<Duplex, string>();
  const [limit, limitSearches] = [createRateLimit(RATE), createRateLimit(SEARCH_RATE)];

  // No header says who asks: a key or a project that the request names is ignored.
  const admit: Admit = async ({ socket, headers }) => {
    const machineId = arrivedFrom.get(socket) ?? "";
    limit(machineId);
    if (headers.origin === undefined) return callerInside(core, machineId);
    throw new BerthError("forbidden", "a web page may not use a machine's door to the server", {
      hint: "call it from a program, with no Origin header",
    });
  };
  const api = createApi(
    core,
    admit,
    ENDPOINTS.map((endpoint) => confined(core, endpoint, limitSearches)),
  )({ fromRoot: false });
  const silent = new WeakMap<Duplex, NodeJS.Timeout>();
  server.on("request", (request, response) => {
    clearTimeout(silent.get(request.socket));
    api(request, response);
  });
  core.host.network.onInsideConnection((machineId, connection) => {
    arrivedFrom.set(connection, machineId);
    const timer = setTimeout(() => connection.destroy(), FIRST_REQUEST_MS).unref();
    silent.set(connection, timer);
    server.emit(
      "connection",
      connection.once("close", () => clearTimeout(timer)),
    );
    connection.resume();
  });
}
