// Stands in for the local host and its disk guard in the server that `startServer({ remote: true })` bundles.
import type { Logger } from "pino";
import type { Core } from "../../src/core/core.ts";
import { recoverMachines } from "../../src/core/machines/recover.ts";
import { connectHost, type RemoteHost } from "../../src/host/remote/connect.ts";
import { readCredentials } from "../../src/host/remote/credentials.ts";

let host: RemoteHost;

export async function openLocalHost({ log }: { log: Logger }): Promise<RemoteHost> {
  const { port, certificate } = JSON.parse(process.env.BERTH_TEST_HOST ?? "");
  host = connectHost({ host: "127.0.0.1", port }, await readCredentials(certificate, "server"), { log });
  await host.ready();
  const renew = async () => host.lease.grant({ ticket: (await host.lease.ask()).ticket, epoch: 1, ms: 3_600_000 });
  await renew();
  host.onConnected(renew);
  host.steward();
  return host;
}

export const openDiskGuard = async () => ({
  protect: (same: RemoteHost) => same,
  watch(core: Core): Disposable {
    host.onConnected(({ restarted }) => restarted && recoverMachines(core));
    return new DisposableStack();
  },
});
