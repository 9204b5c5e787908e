// What real machines see as the outside world: upstreams of this test file's own, in a namespace with no uplink.
import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Machine } from "@berth/sdk";
import { afterAll, beforeEach } from "vitest";
import { createNames } from "../gateway/world/names.ts";
import { startUpstreams } from "../gateway/world/upstreams.ts";
import type { HomeOptions } from "../harness/homes.ts";
import { testWith } from "../harness/index.ts";

export { PORTS } from "../gateway/world/upstreams.ts";

/** The git server's password. Random, so that no source file holds it. */
export const SECRET = `tok_${randomBytes(18).toString("hex")}`;

export async function createOutside(
  env: (directory: string) => Record<string, string> = () => ({}),
  home: HomeOptions = {},
) {
  const directory = await mkdtemp(join(tmpdir(), "berth-network-"));
  const names = await createNames(directory);
  const upstreams = await startUpstreams({ directory, names, gitPassword: SECRET });
  beforeEach(() => void (upstreams.seen.length = 0));
  afterAll(async () => {
    upstreams.close();
    await rm(directory, { recursive: true });
  });
  const noProxy = { NO_PROXY: "*", no_proxy: "*" };
  return {
    directory,
    names,
    upstreams,
    host: (label: string) => `${label}.${names.domain}`,
    lastAuthorization: () => upstreams.seen.at(-1)?.headers.authorization,
    test: testWith({
      ...home,
      config: { allowPrivate: [`${upstreams.address}/32`], logLevel: "debug" },
      env: { NODE_EXTRA_CA_CERTS: upstreams.caFile, ...noProxy, ...env(directory) },
    }),
  };
}

/** The body, then the status. `args` is a part of a shell's command line. */
export async function curl(machine: Pick<Machine, "exec">, args: string): Promise<string> {
  return (await machine.exec(`curl -sS -m 60 -w ' %{http_code}' ${args}`)).stdout;
}
