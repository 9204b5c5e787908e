import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type Server as HttpServer, type IncomingMessage } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { Server } from "node:net";
import { BerthError } from "../contract/errors.ts";
import { isErrno, messageOf } from "../lib/system-errors.ts";
import type { Address, Config } from "./config.ts";

// No limit on a whole request: an upload may take hours. Its headers must still come promptly.
const TIMEOUTS = {
  requestTimeout: 0,
  headersTimeout: 30_000,
  keepAliveTimeout: 75_000,
  keepAlive: true,
  keepAliveInitialDelay: 60_000,
  // Java's client and `curl --http2` offer h2c on ordinary requests, and expect an ordinary answer.
  shouldUpgradeCallback: ({ headers }: IncomingMessage) => headers.upgrade !== "h2c",
};

export async function createHttpServer(tls: Pick<Config, "tlsCert" | "tlsKey"> = {}): Promise<HttpServer> {
  const { tlsCert, tlsKey } = tls;
  if (!tlsCert && !tlsKey) return createServer(TIMEOUTS);
  const hint = "give --tls-cert and --tls-key, each a PEM file";
  if (!tlsCert || !tlsKey)
    throw new BerthError("invalid_argument", "TLS needs both a certificate and its key", { hint });
  try {
    return createTlsServer({ ...TIMEOUTS, cert: await readFile(tlsCert), key: await readFile(tlsKey) });
  } catch (cause) {
    throw new BerthError("invalid_argument", `cannot use ${tlsCert} and ${tlsKey}: ${messageOf(cause)}`, {
      hint,
      cause,
    });
  }
}

/** `flag` is the one that moves this listener. */
export async function listen(server: Server, { host, port }: Address, flag: string): Promise<void> {
  try {
    await once(server.listen({ host, port }), "listening");
  } catch (cause) {
    const why = isErrno(cause, "EADDRINUSE") ? "another program is using that port" : messageOf(cause);
    throw new BerthError("unavailable", `cannot listen on ${host}:${port}: ${why}`, {
      hint: `choose another address with ${flag} HOST:PORT`,
      cause,
    });
  }
}
