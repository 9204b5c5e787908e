import { ConnectionError } from "../errors.ts";
import type { ByteStream } from "../types/values.ts";
import { collect, decodeText } from "../wire/bytes.ts";
import { nodeTransport } from "../wire/node-transport.ts";
import type { Transport, TransportRequest, TransportResponse } from "../wire/transport.ts";
import { parseSshUrl } from "./address.ts";
import type { SshTunnel } from "./tunnel.ts";

const WITH_LINKS = /^\/v1\/(machines\/[^/]+\/previews|console\/links|socket-tickets)\b/;

/** A link under `.localhost`, and the console's, mean the server's own host. These lead there from this computer's. */
async function* withLocalLinks(body: ByteStream, tunnel: SshTunnel): ByteStream {
  const answer: { url?: string; items?: { url?: string }[] } = JSON.parse(decodeText(await collect(body)));
  for (const item of answer.items ?? [answer]) {
    const link = item.url === undefined ? undefined : new URL(item.url);
    if (link?.protocol !== "http:" && link?.protocol !== "ws:") continue;
    if (link.protocol === "ws:" || link.pathname.startsWith("/console/")) link.hostname = "127.0.0.1";
    else if (!link.hostname.endsWith(".localhost")) continue;
    link.port = String(await tunnel.forward(Number(link.port || 80)));
    item.url = link.href;
  }
  yield new TextEncoder().encode(JSON.stringify(answer));
}

/** HTTP through the user's own SSH access. A connection that has ended is made again by the next request. */
export function sshTransport(url: string): Transport {
  const address = parseSshUrl(url);
  let carrier: { tunnel: SshTunnel; http: Transport } | undefined;
  let isOpen = false;

  async function send(request: TransportRequest): Promise<TransportResponse> {
    const { sshTunnel } = await import("./tunnel.ts");
    if (!carrier) {
      const made = sshTunnel(address);
      carrier = { tunnel: made, http: nodeTransport({ socketPath: made.socketPath }) };
    }
    const { tunnel, http } = carrier;
    const wasOpen = isOpen;
    if (!wasOpen) await unlessAborted(tunnel.open(), request.signal);
    isOpen = true;
    try {
      const response = await http.send(request);
      const hasLinks = WITH_LINKS.test(request.path) && [200, 201].includes(response.status);
      return hasLinks ? { ...response, body: withLocalLinks(response.body, tunnel) } : response;
    } catch (cause) {
      if (!(cause instanceof ConnectionError)) throw cause;
      isOpen = false;
      // Nothing was sent, so this is not yet a try.
      if (wasOpen && !cause.connected) return send(request);
      throw new ConnectionError(`Berth does not answer on ${address.api} at ${address.url}`, {
        hint: "run `sudo berth doctor` there; its sshd must allow TCP forwarding; for another port, add ?api=PORT",
        connected: cause.connected,
        permanent: cause.permanent,
        cause,
      });
    }
  }

  return { send, close: () => carrier?.http.close() };
}

function unlessAborted(work: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    signal?.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
    if (signal?.aborted) abort();
  });
}
