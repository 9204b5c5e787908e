// Ports and directories for the servers that tests, the benchmark and the trial fleet start.
import { once } from "node:events";
import { mkdtemp } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** The trial fleet sets BERTH_TEST_SCRATCH, so that it can find them all again after a crash. */
export const scratchDirectory = (name: string): Promise<string> =>
  mkdtemp(join(process.env.BERTH_TEST_SCRATCH || "/var/tmp", `berth-${name}-`));

/** The home in which scripts/prepare-image builds, and where scripts/prepare-fleet puts its programs. */
export const TEST_CACHE = process.env.BERTH_TEST_CACHE || "/var/cache/berth-test";
export const TEST_PROGRAMS = `${TEST_CACHE}-programs/bin`;
