// The steps that every call about sandboxes takes.
import { unescape as unescapeOnce } from "node:querystring";
import { BerthError } from "../../contract/errors.ts";
import { authenticate } from "../../core/access/authenticate.ts";
import type { Caller } from "../../core/access/caller.ts";
import { idempotently } from "../../core/access/idempotency.ts";
import { parseJson, readIdempotencyKey, textOf } from "../http/request.ts";
import { type Exchange, header, sendJson } from "./exchange.ts";
import { unsupported } from "./failures.ts";
import { withoutNulls } from "./requests.ts";
import { type Answer, ROUTES } from "./routes.ts";

/** A snapshot's name may hold a slash, which Python's client does not escape. */
const MATCHERS = Object.entries(ROUTES).map(([route, serve]) => {
  const variable = route.includes("/templates/") ? "(?!tags$)(.+)" : "(?!metrics$)([^/]+)";
  return { pattern: new RegExp(`^${route.replace("*", variable)}$`), serve };
});

const ELSEWHERE: Record<string, [what: string, instead: string]> = {
  templates: ["template builds and tags", "build an environment with `berth env build`, and name it as the template"],
  secrets: ["secrets", "use `berth secret set`, and grant the secret in an environment"],
  volumes: ["volumes", "make one with `berth volume create`, and name it in volumeMounts"],
};

function noRoute(method: string, path: string): BerthError {
  const noun = path.split("/")[1] ?? "";
  return unsupported(...(ELSEWHERE[noun] ?? [`${method} ${path.slice(0, 200)}`, "docs/e2b.md lists what works"]));
}

async function identify(exchange: Exchange): Promise<Caller> {
  const apiKey = header(exchange, "x-api-key");
  if (apiKey) return authenticate(exchange.core, { apiKey });
  throw new BerthError("unauthenticated", "this request has no X-API-Key", {
    hint: "set E2B_API_KEY to a key from `berth key create --e2b`",
  });
}

export async function serveApi(exchange: Exchange): Promise<void> {
  const { core, request, response, query } = exchange;
  const admitted = await exchange.admit(request, false, () => identify(exchange));
  const method = request.method ?? "";
  const path = exchange.path.replace(/^\/v[23]\//, "/");
  const route = MATCHERS.find(({ pattern }) => pattern.test(`${method} ${path}`));
  if (!route) throw noRoute(method, path);

  const text = await textOf(request);
  const id = unescapeOnce(route.pattern.exec(`${method} ${path}`)?.[1] ?? "");
  const call = { core, id, query, v2: path !== exchange.path, body: withoutNulls(parseJson(text)) ?? {} };
  const work = (caller: Caller): Promise<Answer> => route.serve({ ...call, caller });
  const key = method === "POST" ? readIdempotencyKey(request) : undefined;
  const { status, body, nextToken, warning } = await (key === undefined
    ? work(admitted)
    : idempotently(core, admitted, { key, content: `${path} ${text}`, storeAnswer: true }, work));

  if (nextToken) response.setHeader("x-next-token", nextToken);
  if (warning) response.setHeader("berth-warning", warning);
  if (body === undefined) response.writeHead(status).end();
  else sendJson(response, status, body);
}
