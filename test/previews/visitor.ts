// Requests as a browser sends them for a preview's name, to a server on loopback.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Machine } from "@berth/sdk";
import { onTestFinished } from "vitest";
import { WebSocket } from "ws";

export interface Visit {
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: Buffer;
  /** Where the server listens, if not on the address's own port. */
  port?: number;
}

export async function open(
  address: string | URL,
  { method, headers, body, port }: Visit = {},
): Promise<IncomingMessage> {
  const url = new URL(address);
  const target = { host: "127.0.0.1", port: port ?? url.port, path: url.pathname + url.search, agent: false };
  const outgoing = request({ ...target, method, headers: { host: url.host, ...headers } }).end(body);
  onTestFinished(() => void outgoing.destroy());
  return (
    await once(
      outgoing.on("error", () => undefined),
      "response",
    )
  )[0];
}

export async function get(address: string | URL, visit?: Visit) {
  const response = await open(address, visit);
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

export const statusOf = async (address: string | URL, visit?: Visit) => (await get(address, visit)).status;

/** What the app saw of a request. */
export async function seen(
  address: string | URL,
  visit?: Visit,
): Promise<{ path: string; headers: Record<string, string>; sha256: string }> {
  return JSON.parse((await get(address, visit)).text);
}

export async function openSocket(address: string, headers: OutgoingHttpHeaders = {}) {
  const { host, port } = new URL(address);
  const socket = new WebSocket(`ws://127.0.0.1:${port}/socket`, { headers: { host, ...headers } });
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  const closed = new Promise((resolve) => socket.once("close", resolve));
  async function echo(message: string): Promise<string> {
    socket.send(message);
    return String((await once(socket, "message"))[0]);
  }
  return { socket, closed, echo };
}

export const installApp = (machine: Machine) =>
  machine.files.write("/root/app.py", readFileSync(join(import.meta.dirname, "app.py")));

export async function serveApp(machine: Machine): Promise<void> {
  await installApp(machine);
  await machine.services.add("web", ["python3", "app.py", "3000"], { port: 3000 });
}
