// Two real servers on one PostgreSQL and one host.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { Berth } from "@berth/sdk";
import { allEnded } from "../../src/lib/waiting.ts";
import { startPostgres } from "../harness/postgres.ts";
import { makeFleetCertificates, startHost } from "../harness/remote.ts";
import { startServer, type TestServer } from "../harness/server.ts";

export type TwoServers = Awaited<ReturnType<typeof startTwoServers>>;

/** Each connection goes to the next server. One that is down fails it, and the client tries again. */
async function balance(servers: TestServer[]) {
  let count = 0;
  const balancer = createServer((client) => {
    const server = connect(Number(new URL(servers[count++ % servers.length].url).port), "127.0.0.1");
    pipeline(client, server, client, () => undefined);
  });
  await once(balancer.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(balancer.address() as AddressInfo).port}`;
  return Object.assign(new Berth({ url, apiKey: servers[0].adminKey }), {
    [Symbol.dispose]: () => void balancer.close(),
  });
}

export async function startTwoServers({ reachable }: { reachable: string }) {
  await using made = new AsyncDisposableStack();
  const keep = async <T extends AsyncDisposable | Disposable>(starting: Promise<T>) => made.use(await starting);
  const certificates = await keep(makeFleetCertificates());
  const gateway = { config: { allowPrivate: [`${reachable}/32`] }, env: { NO_PROXY: "*", no_proxy: "*" } };
  const [postgres, host] = await allEnded([
    keep(startPostgres()),
    keep(startHost({ name: "only", certificates, ...gateway })),
  ]);
  const env = { BERTH_DATABASE_URL: postgres.url, BERTH_FLEET_CERT: await certificates.issue("server", "any") };
  const fleet = { hosts: [{ name: host.name, address: `${host.address.host}:${host.address.port}` }] };
  const another = (files: Record<string, string>) =>
    startServer({ remote: false, config: { fleet, overcommit: 100 }, env, files });

  const a = await keep(another({}));
  const b = await keep(another({ "vault.key": readFileSync(a.home.vaultKey, "utf8"), "admin.key": a.adminKey }));
  const balanced = await keep(balance([a, b]));
  return Object.assign(made.move(), { a, b, host, postgres, balanced, another });
}
