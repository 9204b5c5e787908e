// The Model Context Protocol over streamable HTTP. It keeps nothing in memory, so any server can take any request.
import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { createMcpHandler, isInitializeRequest } from "@modelcontextprotocol/server";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { MCP_PATH, McpSettings } from "../../contract/mcp.ts";
import type { Core } from "../../core/core.ts";
import type { Admit } from "../http/credentials.ts";
import { readBody, readQuery } from "../http/request.ts";
import { sendProblem } from "../http/response.ts";
import { createMcpServer } from "./server.ts";

const SESSION_HEADER = "mcp-session-id";
const ROUTE = { method: "POST", path: MCP_PATH, summary: "MCP", query: McpSettings, body: z.unknown() } as const;

export async function serveMcp(
  { core, admit, fromRoot }: { core: Core; admit: Admit; fromRoot: boolean },
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  try {
    if (request.headers.origin !== undefined) {
      throw new BerthError("forbidden", "a web page may not use the MCP server", { hint: "connect from a program" });
    }
    const caller = await admit(request, fromRoot);
    const settings = readQuery(ROUTE, request.url ?? "") as McpSettings;
    const parsedBody = request.method === "POST" ? (await readBody(ROUTE, request)).body : undefined;
    const session = settings.session ?? request.headersDistinct[SESSION_HEADER]?.[0] ?? "";
    // Clients of the 2025 revisions send this back, which tells them apart for their news.
    if (isInitializeRequest(parsedBody)) response.setHeader(SESSION_HEADER, randomUUID());

    const onerror = (err: Error): void => core.log.debug({ err }, "an MCP request was refused");
    const handler = createMcpHandler(() => createMcpServer({ core, caller, settings, session }), { onerror });
    response.once("close", () => void handler.close().catch(onerror));
    const serve = getRequestListener(
      ({ url, method, headers, signal }) =>
        handler.fetch(new Request(url, { method, headers, signal }), { parsedBody }),
      { overrideGlobalObjects: false, hostname: "localhost" },
    );
    await serve(request, response);
  } catch (err) {
    if (!(err instanceof BerthError)) core.log.error({ err }, "an MCP request failed");
    if (response.headersSent) response.destroy();
    else sendProblem(response, err);
  }
}
