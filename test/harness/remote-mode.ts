// Runs the one-host server against `berth host` on loopback, so that any test tries the wire. The two have separate
// homes, so whatever the server does behind the back of `Host` misses.
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { homeAt } from "../../src/lib/home.ts";
import { updateConfig } from "../../src/server/config.ts";
import type { HomeOptions, ScratchHome } from "./homes.ts";
import { makeFleetCertificates, startHost, type TestHost } from "./remote.ts";

const ROOT = join(import.meta.dirname, "../..");

export interface RemoteMode {
  host: TestHost;
  /** The server's, but with the host's paths for what a host keeps. Disposing of it removes the host too. */
  home: ScratchHome;
  program: string;
  env: Record<string, string>;
}

/** `directory` is under node_modules, where the bundle finds its native addons. */
async function bundleServer(directory: string): Promise<string> {
  const outfile = join(directory, "server.mjs");
  const standIn = { path: join(import.meta.dirname, "remote-stand-in.ts") };
  await build({
    entryPoints: [join(ROOT, "src/server/main.ts")],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node24",
    external: ["koffi", "ssh2", "isolated-vm"],
    banner: { js: 'import { createRequire as __r } from "node:module"; const require = __r(import.meta.url);' },
    define: { "import.meta.dirname": JSON.stringify(join(ROOT, "dist")) },
    plugins: [
      { name: "remote", setup: (on) => on.onResolve({ filter: /\/(local-host|disk-guard)\.ts$/ }, () => standIn) },
    ],
  });
  return outfile;
}

export async function prepareRemoteMode(options: HomeOptions & { env?: Record<string, string> }): Promise<RemoteMode> {
  await using made = new AsyncDisposableStack();
  const scratch = async (prefix: string) => made.adopt(await mkdtemp(prefix), (path) => rm(path, { recursive: true }));
  const certificates = made.use(await makeFleetCertificates());
  const host = made.use(await startHost({ ...options, certificates, name: "remote" }));
  await mkdir(join(ROOT, "node_modules/.cache"), { recursive: true });
  const program = await bundleServer(await scratch(join(ROOT, "node_modules/.cache/berth-remote-")));
  const own = homeAt(await scratch("/var/tmp/berth-test-"));
  await updateConfig(own, options.config ?? {});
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
    program,
    env: { BERTH_TEST_HOST: JSON.stringify({ port: host.address.port, certificate }) },
  };
}
