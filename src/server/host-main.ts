// The `berth host` process: a pool, machines and a gateway for a fleet's servers, and no database. Every signal leaves
// the machines running; `berth down` stops them afterwards.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { BerthError } from "../contract/errors.ts";
import { VERSION } from "../contract/version.ts";
import { withLease } from "../host/lease/index.ts";
import { readLease } from "../host/lease/record.ts";
import { openLocalHost } from "../host/local-host.ts";
import { hostIdOf, readCredentials } from "../host/remote/credentials.ts";
import { loadSeed } from "../host/remote/identity.ts";
import { serveHost } from "../host/remote/serve.ts";
import { homeAt } from "../lib/home.ts";
import { messageOf } from "../lib/system-errors.ts";
import { readConfig } from "./config.ts";
import { openDiskWatch } from "./disk-watch.ts";
import { HOST_FLAGS } from "./flags.ts";
import { guardHost } from "./host-disk-guard.ts";
import { hostOptionsOf } from "./host-options.ts";
import { claim, log, runProcess } from "./process.ts";

function readFlags() {
  try {
    return parseArgs({ options: HOST_FLAGS }).values;
  } catch (cause) {
    throw new BerthError("invalid_argument", messageOf(cause), { hint: "berth host --help", cause });
  }
}

await runProcess("host", async (stopped) => {
  const { listen, cert, "allow-private": allowPrivate } = readFlags();
  const home = homeAt();
  await using _claim = await claim(home, "host");
  const config = await readConfig(home, { listen, ...(allowPrivate && { allowPrivate }) });
  log.level = config.logLevel;
  const file = cert || process.env.BERTH_FLEET_CERT || join(home.root, "fleet.pem");
  const credentials = await readCredentials(file, "host");
  const { name, expiresAt } = credentials;

  const disk = await openDiskWatch({ home, settings: config.pool, log });
  const seed = await loadSeed(home, name);
  const local = await openLocalHost({
    ...hostOptionsOf(home, config),
    listeners: [config.listen],
    leaseUntil: (await readLease(home)).until,
  });
  const host = await withLease(guardHost(disk, local, log), {
    home,
    log,
    openUntil: (deadline) => local.network.openUntil(deadline),
  });
  using served = await serveHost(host, { listen: config.listen, credentials, seed, log });
  const id = hostIdOf(name, seed);
  log.info(
    { version: VERSION, home: home.root, listen: { ...config.listen, port: served.port }, id, name, expiresAt },
    "listening",
  );

  // Nothing is unwound. Work under way is cut off as by a crash, which the servers are built to pick up.
  log.info({ signal: await stopped }, "stopping");
});
