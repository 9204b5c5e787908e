// A server with a fixed list of two hosts, on real PostgreSQL and S3. Each host has room for three machines of 1 GiB.
import { totalmem } from "node:os";
import { GiB } from "../../src/contract/units.ts";
import { allEnded } from "../../src/lib/waiting.ts";
import { startPostgres } from "../harness/postgres.ts";
import { makeFleetCertificates, startHost } from "../harness/remote.ts";
import { startS3 } from "../harness/s3.ts";
import { startServer } from "../harness/server.ts";

export async function startTwoHosts({ reachable }: { reachable: string }) {
  await using made = new AsyncDisposableStack();
  const keep = async <T extends AsyncDisposable>(starting: Promise<T>) => made.use(await starting);
  const [s3, postgres, certificates] = await allEnded([
    keep(startS3()),
    keep(startPostgres()),
    keep(makeFleetCertificates()),
  ]);
  const host = (name: string) =>
    keep(
      startHost({
        name,
        certificates,
        runtimes: true,
        config: { allowPrivate: [`${reachable}/32`] },
        env: { ...s3.env, NO_PROXY: "*", no_proxy: "*" },
      }),
    );
  const [a, b] = await allEnded([host("a"), host("b")]);
  const hosts = [a, b].map(({ name, address }) => ({ name, address: `${address.host}:${address.port}` }));
  const server = await keep(
    startServer({
      remote: false,
      config: { fleet: { hosts, lease: "8s" }, overcommit: (3.5 * GiB) / (totalmem() - Math.min(GiB, totalmem() / 8)) },
      env: {
        BERTH_DATABASE_URL: postgres.url,
        BERTH_FLEET_CERT: await certificates.issue("server", "one"),
        BERTH_OBJECTS_URL: `s3://${s3.bucket}/fleet`,
      },
    }),
  );
  return Object.assign(made.move(), { a, b, server, s3 });
}
