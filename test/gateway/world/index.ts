import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";
import { pino } from "pino";
import { afterAll, expect, onTestFinished } from "vitest";
import type { Decision } from "../../../src/contract/network/control.ts";
import {
  type NetworkEvent,
  type NetworkOptions,
  openNetwork,
  type Policy,
  stopNetwork,
} from "../../../src/host/network/index.ts";
import { networkLayout } from "../../../src/host/network/layout.ts";
import { homeAt } from "../../../src/lib/home.ts";
import { createNames } from "./names.ts";
import { bootStandIn } from "./stand-in-machine.ts";
import { startUpstreams } from "./upstreams.ts";

export { PORTS } from "./upstreams.ts";
export const SECRET = "s3cr3t/Value+0123456789abcdef";
export const PLACEHOLDER = "berth_placeholder_4f1c9a7e5b3d2f60";
export const ROOT = join(import.meta.dirname, "../../..");

export const token = (...rules: string[]) => ({
  name: "token",
  variable: "TOKEN",
  placeholder: PLACEHOLDER,
  value: SECRET,
  rules,
});

/** The gateway as it is in the source now, bundled as the build does it. */
async function bundleGateway(directory: string): Promise<string> {
  const outfile = join(directory, "gateway.mjs");
  const js = 'import { createRequire as __r } from "node:module"; const require = __r(import.meta.url);';
  const entryPoints = [join(ROOT, "src/gateway/main.ts")];
  await build({
    entryPoints,
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    external: ["koffi"],
    banner: { js },
  });
  await symlink(join(ROOT, "node_modules"), join(directory, "node_modules"));
  return outfile;
}

/** A real gateway between stand-in machines and upstreams, for one test file. */
export async function createWorld() {
  const directory = await mkdtemp(join(tmpdir(), "berth-gateway-"));
  const names = await createNames(directory);
  const [upstreams, gatewayProgram] = await Promise.all([
    startUpstreams({ directory, names, gitPassword: SECRET }),
    bundleGateway(directory),
  ]);
  const home = homeAt(join(directory, "home"));
  const layout = networkLayout(home);
  const events: NetworkEvent[] = [];
  async function open(settings: Partial<Pick<NetworkOptions, "env" | "allowPrivate" | "listeners">> = {}) {
    const opened = await openNetwork({
      home,
      gatewayProgram,
      log: pino({ level: "error" }),
      allowPrivate: settings.allowPrivate ?? [`${upstreams.address}/32`],
      listeners: settings.listeners ?? [],
      // With no PATH to the package clients, no preset takes in the real host's mirrors.
      env: { PATH: directory, NODE_EXTRA_CA_CERTS: upstreams.caFile, ...settings.env },
    });
    // Writes to a secret's host need a ledger. This one lets all through, and test/effects has the real one.
    opened.serveLedger(async ({ call }) => (call === "begin" ? { do: "send", effectId: "e-0" } : { do: "nothing" }));
    return opened;
  }
  let network = await open();
  let machines = 0;

  afterAll(async () => {
    await network.close();
    await stopNetwork(home);
    upstreams.close();
    const faults = await readFile(layout.log, "utf8");
    const isLeft = existsSync(layout.run);
    for (const path of [directory, home.run]) await rm(path, { recursive: true });
    expect({ faults, isLeft }).toEqual({ faults: "", isLeft: false });
  });

  async function eventsOf(machineId: string): Promise<NetworkEvent[]> {
    events.push(...(await network.takeEvents()));
    return events.filter((event) => event.machineId === machineId);
  }

  /** A machine that lasts for one test. */
  async function machine(rules: Partial<Policy> = {}) {
    const machineId = `m${++machines}`;
    const standIn = await bootStandIn(directory);
    const policyOf = (some: Partial<Policy>): Policy => ({
      machineName: "dev",
      mode: "allowlist",
      allow: [],
      deny: [],
      secrets: [],
      ...some,
    });
    onTestFinished(async () => {
      standIn.stop();
      await network.detach(machineId);
    });
    await network.attach({ machineId, namespacePath: standIn.namespacePath, policy: policyOf(rules) });
    await standIn.apply(await network.guestSetup(policyOf(rules)));
    upstreams.seen.length = 0;
    return {
      ...standIn,
      machineId,
      policy: policyOf(rules),
      async setPolicy(next: Partial<Policy>) {
        await network.setPolicy(machineId, policyOf(next));
        await standIn.apply(await network.guestSetup(policyOf(next)));
      },
      events: () => eventsOf(machineId),
      denials: async () => (await eventsOf(machineId)).filter((event): event is Decision => event.kind === "denied"),
      /** The body, then the status. */
      curl: async (...args: string[]) =>
        (await standIn.exec("curl", "-sS", "-m", "10", "-w", " %{http_code}", ...args)).stdout,
    };
  }

  return {
    directory,
    layout,
    names,
    upstreams,
    machine,
    host: (label: string) => `${label}.${names.domain}`,
    network: () => network,
    gatewayPid: async () => Number(await readFile(layout.pidFile, "utf8")),
    /** Stops the server's side, runs `meanwhile`, and starts it again. */
    async restartServer(settings?: Parameters<typeof open>[0], meanwhile?: () => Promise<unknown>) {
      await network.close();
      try {
        await meanwhile?.();
      } finally {
        network = await open(settings);
      }
    },
  };
}
