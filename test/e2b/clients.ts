// Points E2B's own clients, unchanged, at a test's server.
import { request } from "node:http";
import { text } from "node:stream/consumers";
import type { Sandbox } from "e2b";
import type { TestServer } from "../harness/index.ts";

/** What a user sets, and a domain that keeps a client which ignored those away from E2B's own. */
export async function pointClientsAt({ berth, url }: TestServer) {
  const { key } = await berth.keys.create({ e2b: true });
  const variables = { E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_API_KEY: key, E2B_DOMAIN: "e2b.invalid" };
  Object.assign(process.env, variables);
  return variables;
}

export async function run(sandbox: Pick<Sandbox, "commands">, command: string, options = {}): Promise<string> {
  return (await sandbox.commands.run(command, options)).stdout.trimEnd();
}

/** A request to the server with this Host. Not every resolver knows that names under localhost are loopback. */
export function visit(server: TestServer, host: string, headers = {}): Promise<{ status?: number; body: string }> {
  return new Promise((resolve, reject) => {
    request(
      server.url,
      { headers: { ...headers, host }, agent: false },
      (response) => void text(response).then((body) => resolve({ status: response.statusCode, body }), reject),
    )
      .on("error", reject)
      .end();
  });
}

/** Answers on port 8000 with the names of the request's headers. */
export const HEADER_SERVER = `exec node -e 'require("http").createServer((q, s) => s.end(Object.keys(q.headers).join())).listen(8000)'`;
