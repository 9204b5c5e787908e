// Makes a test's server a fleet's, with one `berth host` on loopback, so that any test tries the wire. The two have
// separate homes, so whatever the server does behind the back of `Host` misses.
import { mkdtemp, rm } from "node:fs/promises";
import { homeAt } from "../../src/lib/home.ts";
import { updateConfig } from "../../src/server/config.ts";
import type { HomeOptions, ScratchHome } from "./homes.ts";
import { makeFleetCertificates, startHost, type TestHost } from "./remote.ts";

export interface RemoteMode {
  host: TestHost;
  /** The server's, but with the host's paths for what a host keeps. Disposing of it removes the host too. */
  home: ScratchHome;
  env: Record<string, string>;
}

export async function prepareRemoteMode(options: HomeOptions & { env?: Record<string, string> }): Promise<RemoteMode> {
  await using made = new AsyncDisposableStack();
  const scratch = async (prefix: string) => made.adopt(await mkdtemp(prefix), (path) => rm(path, { recursive: true }));
  const certificates = made.use(await makeFleetCertificates());
  const host = made.use(await startHost({ ...options, certificates, name: "remote" }));
  const own = homeAt(await scratch("/var/tmp/berth-test-"));
  const hosts = [{ name: host.name, address: `127.0.0.1:${host.address.port}` }];
  await updateConfig(own, { ...options.config, fleet: { hosts } });
  const certificate = await certificates.issue("server", "test");
  const { pool, tag, run, commandLogs, fileLists, guestTools } = host.home;
  const kept = made.move();
  return {
    host,
    home: {
      ...own,
      pool,
      tag,
      run,
      commandLogs,
      fileLists,
      guestTools,
      [Symbol.asyncDispose]: () => kept.disposeAsync(),
    },
    env: { BERTH_FLEET_CERT: certificate },
  };
}
