// All under /console/: the page, its files, and signing in and out. The rest of its work goes through the REST API.
import type { IncomingMessage, ServerResponse } from "node:http";
import { CONSOLE_PATH } from "../../contract/api/console.ts";
import { BerthError } from "../../contract/errors.ts";
import { LIMITS } from "../../contract/limits.ts";
import { signInWithCode, signInWithKey, signOut } from "../../core/console/sessions.ts";
import type { Core } from "../../core/core.ts";
import type { Admit } from "../http/credentials.ts";
import { createRateLimit } from "../http/rate-limit.ts";
import { sendProblem, sendText } from "../http/response.ts";
import { createAssets } from "./assets.ts";
import { refuseOtherOrigins } from "./origin.ts";
import { ASSETS_PATH, sendPage } from "./page.ts";

const SESSION_PATH = `${CONSOLE_PATH}session`;

/** `directory` holds the built console. The function that this returns tells whether it took the request. */
export function createConsoleDoor(
  core: Core,
  admit: Admit,
  directory: string,
): (request: IncomingMessage, response: ServerResponse) => boolean {
  const sendAsset = createAssets(directory);
  const limit = createRateLimit({ perSecond: LIMITS.refusalsPerSecond, burst: LIMITS.refusalBurst });

  /** POST takes `Code CODE` or `Bearer KEY`, and DELETE `Bearer TOKEN`. */
  async function changeSession(request: IncomingMessage, response: ServerResponse): Promise<void> {
    refuseOtherOrigins(request.headers);
    limit(request.socket.remoteAddress ?? "socket");
    const [scheme, secret = ""] = request.headers.authorization?.split(" ") ?? [];
    if (request.method === "DELETE") {
      await signOut(core, secret);
      return void response.writeHead(204).end();
    }
    const session = await (scheme === "Code"
      ? signInWithCode(core, secret)
      : signInWithKey(core, await admit(request, false)));
    sendText(response, 201, "application/json", JSON.stringify(session));
  }

  async function serve(path: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const allowed = path === SESSION_PATH ? ["POST", "DELETE"] : ["GET", "HEAD"];
    if (!allowed.includes(request.method ?? "")) {
      response.setHeader("allow", allowed.join(", "));
      throw new BerthError("method_not_allowed", `this takes ${allowed.join(" or ")}, not ${request.method}`, {
        hint: "the API is under /v1, and /v1/openapi.json lists its routes",
      });
    }
    if (path === SESSION_PATH) return changeSession(request, response);
    if (path.startsWith(ASSETS_PATH)) return sendAsset(path.slice(ASSETS_PATH.length), request, response);
    if (path.startsWith(CONSOLE_PATH)) return sendPage(response, core.settings.listen.port);
    response.writeHead(302, { location: CONSOLE_PATH }).end();
  }

  return (request, response) => {
    const path = request.url?.split("?")[0] ?? "";
    const isVisitor = path === "/" && Boolean(request.headers.accept?.includes("text/html"));
    if (!isVisitor && !`${path}/`.startsWith(CONSOLE_PATH)) return false;
    serve(path, request, response).catch((err: unknown) => {
      if (!(err instanceof BerthError)) core.log.error({ err }, "a request for the console failed");
      sendProblem(response, err);
    });
    return true;
  };
}
