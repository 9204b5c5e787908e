// The official MCP client, over either transport.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished } from "vitest";

export async function connectTo(transport, options = {}) {
  const client = new Client({ name: "test", version: "1" }, options);
  await client.connect(transport);
  onTestFinished(() => client.close());
  /** All the news since `news` was last emptied. */
  const news = [];
  async function attempt(name, args) {
    const { content, isError = false } = await client.callTool({ name, arguments: args }, { timeout: 120_000 });
    news.push(...(content[1]?.text.split("\n- ").slice(1) ?? []));
    return { text: content[0].text, first: content[0], isError };
  }
  return {
    client,
    news,
    attempt,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
    call: async (name, args) => {
      const { text, isError } = await attempt(name, args);
      expect(isError, text).toBe(false);
      return text;
    },
  };
}

export function overHttp(server, { query = "", key = server.adminKey, ...options } = {}) {
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  return connectTo(new StreamableHTTPClientTransport(new URL(`/mcp${query}`, server.url), { requestInit }), options);
}
