import type { Duplex } from "node:stream";
import { ConnectionError } from "../errors.ts";
import { collect, decodeText } from "./bytes.ts";
import type { Address } from "./node-transport.ts";
import { errorFromResponse } from "./problem.ts";

/** A connection to the SSH gateway for one machine, by way of the API. */
export async function upgradeToSsh(
  server: Address,
  call: { machine: string; headers: Record<string, string>; signal?: AbortSignal },
): Promise<Duplex> {
  const from = "url" in server ? server.url : server.socketPath;
  const { request } = await (from.startsWith("https:") ? import("node:https") : import("node:http"));
  const path = `/v1/machines/${encodeURIComponent(call.machine)}/ssh`;
  const headers = { ...call.headers, connection: "upgrade", upgrade: "ssh" };
  const options = { headers, agent: false, signal: call.signal };
  const outgoing = "url" in server ? request(server.url + path, options) : request({ ...options, ...server, path });
  return new Promise((resolve, reject) => {
    outgoing.on("upgrade", (_response, socket, head) => {
      if (head.length > 0) socket.unshift(head);
      resolve(socket.setNoDelay(true));
    });
    outgoing.on("response", (response) => {
      const status = response.statusCode ?? 0;
      collect(response).then((body) => reject(errorFromResponse({ from, status, body: decodeText(body) })), reject);
    });
    outgoing.on("error", (cause) => {
      const hint = "check the server with `sudo berth doctor`";
      const failure = new ConnectionError(`cannot reach Berth at ${from}: ${cause.message}`, {
        hint,
        connected: false,
        cause,
      });
      reject(call.signal?.aborted ? call.signal.reason : failure);
    });
    outgoing.end();
  });
}
