// `berth mcp`: a client speaks to this over stdio, and the server's own MCP door does the work.
import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import type { Berth } from "@berth/sdk";
import { type CallToolResult, type ListToolsResult, ProtocolError, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { errorFromResponse } from "../../sdk/typescript/src/wire/problem.ts";
import { MCP_PATH } from "../contract/mcp.ts";
import { VERSION } from "../contract/version.ts";
import { connect } from "./client.ts";

const REVISION = "2025-11-25";

interface Reply<Result> {
  result: Result;
  error?: { code: number; message: string };
}

function askerFor(berth: Berth, query: URLSearchParams) {
  const headers = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return async <Result>(method: string, params: unknown, signal?: AbortSignal): Promise<Result> => {
    const body = Buffer.from(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }));
    const response = await berth.request({
      method: "POST",
      path: `${MCP_PATH}?${query.toString()}`,
      headers,
      body,
      signal,
    });
    const said = await text(response.body);
    if (response.status !== 200) throw errorFromResponse({ from: berth.address, status: response.status, body: said });
    const reply = JSON.parse(/^data: (\{[^\n]*)/m.exec(said)?.[1] ?? said) as Reply<Result>;
    if (reply.error) throw new ProtocolError(reply.error.code, reply.error.message);
    return reply.result;
  };
}

/** The call is not sent again: the server may have done it. */
function unanswered(error: unknown): CallToolResult {
  if (error instanceof ProtocolError) throw error;
  const { message, hint } = error as Error & { hint?: string };
  const advice = "the call may or may not have been carried out; look before you repeat it";
  return { isError: true, content: [{ type: "text", text: `${message}\n${advice}${hint ? `\nhint: ${hint}` : ""}` }] };
}

export async function bridge({ project: _, ...flags }: Record<string, string | string[]>): Promise<void> {
  const query = new URLSearchParams({ session: randomUUID() });
  for (const [name, values] of Object.entries(flags)) for (const value of [values].flat()) query.append(name, value);
  const ask = askerFor(connect(), query);
  const identity = { name: "berth", version: VERSION };
  // A wrong flag, key or address fails here, where a person sees it.
  const greeting = { protocolVersion: REVISION, capabilities: {}, clientInfo: identity };
  const { instructions } = await ask<{ instructions: string }>("initialize", greeting);

  serveStdio(() => {
    const server = new Server(identity, { instructions, capabilities: { tools: {} } });
    server.setRequestHandler("tools/list", () => ask<ListToolsResult>("tools/list", {}));
    server.setRequestHandler("tools/call", ({ params }, { mcpReq }) =>
      ask<CallToolResult>("tools/call", { name: params.name, arguments: params.arguments }, mcpReq.signal).catch(
        unanswered,
      ),
    );
    return server;
  });
  await new Promise((resolve) => process.stdin.once("close", resolve).once("end", resolve));
}
