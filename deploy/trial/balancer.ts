// The trial's load balancer. It finds the API servers as a real one would, among Nomad's services.
import { once } from "node:events";
import { connect, type Server, type Socket } from "node:net";
import { pipeline } from "node:stream/promises";
import type { NomadApi } from "../../src/server/nomad/api.ts";
import { follow } from "../../src/server/nomad/follow.ts";
import { Registrations } from "../../src/server/nomad/members.ts";

/** Gives each connection to the next instance of the service that takes it. */
export function balance(listener: Server, nomad: NomadApi, service: string): Disposable {
  const listed = follow(nomad, `/v1/service/${service}`, Registrations);
  const clients = new Set<Socket>();
  let instances: Awaited<ReturnType<typeof listed>> = [];
  let turn = 0;

  async function forward(client: Socket): Promise<void> {
    instances = await listed().catch(() => instances);
    const first = turn++ % instances.length;
    for (const { Address, Port } of [...instances.slice(first), ...instances.slice(0, first)]) {
      const server = connect({ host: Address, port: Port, allowHalfOpen: true, noDelay: true });
      const [connected] = await Promise.allSettled([once(server, "connect")]);
      if (connected.status === "rejected") continue;
      // A failure either way closes both, which is how the other end hears of it.
      await Promise.allSettled([pipeline(client, server), pipeline(server, client)]);
      server.destroy();
      return;
    }
  }

  listener.on("connection", (client) => {
    client.allowHalfOpen = true;
    clients.add(client.setNoDelay().on("error", () => client.destroy()));
    void forward(client).finally(() => clients.delete(client.destroy()));
  });
  return {
    [Symbol.dispose]() {
      listener.close();
      for (const client of clients) client.destroy();
    },
  };
}
