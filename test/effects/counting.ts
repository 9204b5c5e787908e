// An upstream that keeps every write that it is sent.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import type { Machine } from "@berth/sdk";
import { afterAll, beforeEach } from "vitest";
import type { HomeOptions } from "../harness/homes.ts";
import { createOutside } from "../network/outside.ts";

export interface Arrival {
  method: string;
  url: string;
  body: string;
  headers: IncomingHttpHeaders;
}

/** `shop` answers each write with its number, and a second DELETE of one path with 404. */
export async function createCounting(home: HomeOptions = {}) {
  const outside = await createOutside(undefined, home);
  const arrivals: Arrival[] = [];
  const reads: string[] = [];
  /** The answer waits for `react`, which may give its status, or `drop` to hang up. */
  const upstream: { react: (arrival: Arrival) => unknown } = { react: () => undefined };
  beforeEach(() => {
    arrivals.length = 0;
    upstream.react = () => undefined;
  });

  async function answer(request: IncomingMessage, response: ServerResponse) {
    const { method = "", url = "", headers } = request;
    const body = await text(request).catch(() => undefined);
    if (method === "GET") reads.push(url);
    if (body === undefined || method === "GET") return response.end("read");
    const isGone = method === "DELETE" && arrivals.some((each) => each.url === url);
    const number = arrivals.push({ method, url, body, headers });
    const reaction = await upstream.react({ method, url, body, headers });
    if (reaction === "drop") return response.destroy();
    return response.writeHead(typeof reaction === "number" ? reaction : isGone ? 404 : 200).end(`#${number}`);
  }
  const server = createServer((request, response) => void answer(request, response));
  await once(server.listen(8080, outside.upstreams.address), "listening");
  afterAll(() => server.close().closeAllConnections());

  const shop = `${outside.host("www")}:8080`;
  /** A command that prints the body, the status and `Berth-Effect`, or with no 200 only the last two. */
  const write = (method: string, path: string, body = "", flags = "") =>
    `curl -sS -m 60 -f -w ' %{http_code} %header{berth-effect}\\n' -X ${method} -d '${body}' ${flags} 'http://${shop}${path}' 2>/dev/null`;
  const bodies = () => arrivals.map(({ body }) => body);
  return { ...outside, shop, arrivals, reads, upstream, write, bodies };
}

/** One line for each command. */
export async function run(machine: Pick<Machine, "exec">, ...commands: string[]): Promise<string[]> {
  const { stdout } = await machine.exec(commands.join("\n"));
  return stdout
    .trim()
    .split("\n")
    .map((line) => line.trim());
}
