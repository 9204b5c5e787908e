// The server under torture, on a small pool of its own, and the one upstream that its machines may reach.
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { GiB, MiB } from "../../src/contract/units.ts";
import { createNames } from "../gateway/world/names.ts";
import { scratchDirectory } from "../harness/scratch.ts";
import { startServer, type TestServer } from "../harness/server.ts";

export const READY_MACHINES = 2;
/** It bounds a hang, and promises no speed. */
export const PATIENCE_MS = 120_000;

export interface Rig extends AsyncDisposable {
  server: TestServer;
  poolSize: number;
  /** HOST:PORT of the upstream under two names. Every machine may write to the shop; rules for the library come and go. */
  shop: string;
  library: string;
  /** The body of each write that reached the upstream. */
  arrivals: string[];
}

export async function startRig(clients: number): Promise<Rig> {
  await using held = new AsyncDisposableStack();
  const names = await createNames(held.adopt(await scratchDirectory("names"), (path) => rm(path, { recursive: true })));
  const address = `${names.subnet}.1`;
  await names.add(address, "shop", "library");

  const arrivals: string[] = [];
  const upstream = createServer((request, response) => {
    text(request).then(
      (body) => {
        if (request.method !== "GET") arrivals.push(body);
        // Slow enough for a kill to fall between a write and its answer.
        setTimeout(() => response.end(`took ${body}`), 50);
      },
      () => response.destroy(),
    );
  });
  await once(upstream.listen(0, address), "listening");
  held.defer(() => upstream.close().closeAllConnections());
  const { port } = upstream.address() as AddressInfo;

  const poolSize = 3 * GiB + clients * 256 * MiB;
  const server = held.use(
    await startServer({
      poolSize: String(poolSize),
      // The audit looks at one process and one pool.
      remote: false,
      config: { allowPrivate: [`${address}/32`], readyMachines: READY_MACHINES },
      env: { NO_PROXY: "*", no_proxy: "*" },
    }),
  );
  const kept = held.move();
  return {
    server,
    poolSize,
    shop: `shop.${names.domain}:${port}`,
    library: `library.${names.domain}:${port}`,
    arrivals,
    [Symbol.asyncDispose]: () => kept.disposeAsync(),
  };
}
