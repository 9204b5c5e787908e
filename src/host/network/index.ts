import { existsSync } from "node:fs";
import { mkdir, readdir, rm } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { z } from "zod";
import { BerthError } from "../../contract/errors.ts";
import { type Listener, parseRange } from "../../contract/network/addresses.ts";
import { GATEWAY_PROTOCOL, type GatewaySettings, type NetworkEvent } from "../../contract/network/control.ts";
import { Outcome } from "../../contract/network/ledger.ts";
import { closedPolicy, type Policy } from "../../contract/network/policy.ts";
import type { Home } from "../../lib/home.ts";
import type { HostNetwork, Ledger } from "../interface/network.ts";
import { loadAuthority } from "./authority.ts";
import { type ControlClient, connectToGateway } from "./control-client.ts";
import { killGateway, startGateway, stopGateway } from "./gateway-process.ts";
import { type GuestSetup, guestSetup } from "./guest-setup.ts";
import { readHostTrust } from "./host-trust.ts";
import { createInsideDoors } from "./inside-doors.ts";
import { networkLayout } from "./layout.ts";
import { createNamespace, releaseNamespace } from "./namespaces.ts";
import { createPresets, type Presets } from "./presets.ts";
import { handOverSockets } from "./sockets.ts";

export type { NetworkEvent } from "../../contract/network/control.ts";
export { closedPolicy, type Policy } from "../../contract/network/policy.ts";
export type { GuestFile, GuestSetup } from "./guest-setup.ts";

export interface NetworkOptions {
  home: Home;
  log: Logger;
  /** The path of the gateway's bundle. */
  gatewayProgram: string;
  /** Ranges that machines may reach although they are not public. */
  allowPrivate: string[];
  /** The server's own ports, which machines may not reach even inside those ranges. */
  listeners?: Listener[];
  /** Where proxies, trusted certificates and the package clients' settings come from. By default, this process's. */
  env?: NodeJS.ProcessEnv;
  /** The root of the base image, whose package clients stand in for those that the host lacks. */
  baseImage?: string;
  /** In a fleet: when the lease ends that the host has now. */
  leaseUntil?: number | undefined;
}

/** Calls for one machine must not overlap. */
export interface Network extends HostNetwork {
  /** Gives the network namespace at `namespacePath` its `eth0`, and puts the policy in force. */
  attach(machine: { machineId: string; namespacePath: string; policy: Policy }): Promise<void>;
  /** Takes over a machine that an earlier server attached, without disturbing its connections. */
  adopt(machine: { machineId: string; policy: Policy }): Promise<void>;
  /** Resolves once the policy is in force, also for open connections. */
  setPolicy(machineId: string, policy: Policy): Promise<void>;
  detach(machineId: string): Promise<void>;
  /** Bytes exchanged with upstreams, by machine. A count starts again when the machine or the gateway does. */
  traffic(): Promise<Map<string, number>>;
  /** With `imageRoot`, the image's apt sources are made to match the host's. */
  guestSetup(policy: Policy, imageRoot?: string): Promise<GuestSetup>;
  /** The certificates, as PEM, that a client behind the gateway should trust. */
  trusted: string[];
  /** Moves the end of the lease, after which the gateway lets nothing out. */
  openUntil(deadline: number): Promise<void>;
  /** Leaves the gateway running. */
  close(): Promise<void>;
}

type Resolved = Awaited<ReturnType<Presets["resolve"]>>;
const RESTART_DELAY_MS = 1000;

/** Starts this home's gateway or adopts the one that runs, and starts another whenever it dies. */
export async function openNetwork(options: NetworkOptions): Promise<Network> {
  const { home, log, allowPrivate, listeners = [], leaseUntil, env = process.env } = options;
  const malformed = allowPrivate.find((range) => !parseRange(range));
  if (malformed !== undefined) {
    throw new BerthError("invalid_argument", `--allow-private ${JSON.stringify(malformed)} is not a CIDR`, {
      hint: "write a range such as 10.20.0.0/16",
    });
  }
  const layout = networkLayout(home);
  await mkdir(home.run, { recursive: true, mode: 0o711 });
  for (const path of [layout.stored, layout.namespaces]) await mkdir(path, { recursive: true, mode: 0o700 });

  const [authority, trust] = await Promise.all([loadAuthority(layout.authority), readHostTrust(env)]);
  const variable = (name: string) => env[name.toLowerCase()] || env[name] || undefined;
  const proxy = { http: variable("HTTP_PROXY"), https: variable("HTTPS_PROXY"), except: variable("NO_PROXY") ?? "" };
  const settings: GatewaySettings = { authority, trusted: trust.all, allowPrivate, listeners, proxy, leaseUntil };
  const presets = createPresets({ env, log, baseImage: options.baseImage });
  const machines = new Map<string, Resolved>();
  const doors = createInsideDoors(log);
  let closing = false;
  let handovers: Promise<unknown> = Promise.resolve();

  const events: NetworkEvent[] = [];
  const onEvent = (event: NetworkEvent): void => void events.push(event);
  const ledger = Promise.withResolvers<Ledger>();
  const askLedger: Ledger = async (call) => (await ledger.promise)(call);

  /** Sends a machine's policy, and its sockets too if this gateway lacks them. */
  async function enforce(client: ControlClient, machineId: string, resolved: Resolved, isNew = false): Promise<void> {
    const send = (sockets: boolean) => client.call({ call: "setPolicy", machineId, ...resolved, sockets });
    if (!isNew && (await send(false)) === true) return;
    // One at a time: the kernel queues only ten datagrams.
    const turn = handovers.then(() => {
      handOverSockets({ machineId, namespace: layout.namespaceOf(machineId), handover: layout.handover });
      return send(true);
    });
    handovers = Promise.allSettled([turn]);
    await turn;
  }

  async function connect(): Promise<ControlClient> {
    let client = await connectToGateway(layout.control, onEvent, askLedger);
    if (client?.protocol !== GATEWAY_PROTOCOL) {
      client?.close();
      await stopGateway(layout);
      await startGateway({ layout, program: options.gatewayProgram, log });
      client = await connectToGateway(layout.control, onEvent, askLedger);
      if (!client) throw new Error(`the gateway does not answer: see ${layout.log}`);
    }
    await client.call({ call: "configure", settings }).catch((error: unknown) => {
      client.close();
      throw error;
    });
    for (const [machineId, resolved] of machines) {
      await enforce(client, machineId, resolved).catch((err: unknown) => {
        log.error({ err, machineId }, "a machine's network stays closed");
      });
    }
    void client.closed.then(reconnect);
    return client;
  }

  function reconnect(err: unknown): void {
    if (closing) return;
    log.warn({ err }, "the gateway is gone; starting another");
    gateway = connect();
    gateway.catch((cause: unknown) => sleep(RESTART_DELAY_MS, cause, { ref: false }).then(reconnect));
  }

  let gateway = connect();
  await gateway;

  async function setPolicy(machineId: string, policy: Policy): Promise<void> {
    if (!existsSync(layout.namespaceOf(machineId))) {
      throw new BerthError("machine_not_running", `machine "${policy.machineName}" has no network`, {
        hint: `berth restart ${policy.machineName}`,
      });
    }
    doors.open(machineId, layout.namespaceOf(machineId));
    const resolved = await presets.resolve(policy);
    // Noted first, so that a gateway that is starting again never gets the older policy last.
    machines.set(machineId, resolved);
    const attempt = async () => enforce(await gateway, machineId, resolved);
    // If the gateway died just now, the second try reaches the one that takes its place.
    await attempt().catch(attempt);
  }

  async function cutOff(machineId: string): Promise<void> {
    const known = machines.get(machineId);
    if (!known) return;
    const closed = { policy: closedPolicy(known.policy.machineName), presets: {} };
    machines.set(machineId, closed);
    try {
      await (await gateway).call({ call: "setPolicy", machineId, ...closed, sockets: false });
    } catch (err) {
      log.error({ err, machineId }, "the gateway cannot close a machine's network; killing it");
      await killGateway(layout);
    }
  }

  async function forget(machineId: string): Promise<void> {
    machines.delete(machineId);
    doors.close(machineId);
    await (await gateway).call({ call: "detach", machineId });
  }

  async function detach(machineId: string): Promise<void> {
    const pin = layout.namespaceOf(machineId);
    // Deleting a machine must not depend on the gateway. One that has died holds no sockets.
    await forget(machineId).catch((err: unknown) => log.warn({ err, machineId }, "the gateway missed a detach"));
    await releaseNamespace(pin);
  }

  return {
    async attach({ machineId, namespacePath, policy }) {
      const pin = layout.namespaceOf(machineId);
      if (existsSync(pin)) await forget(machineId);
      const steps = [presets.resolve(policy), createNamespace(pin, namespacePath)] as const;
      try {
        const [resolved] = await Promise.all(steps);
        doors.open(machineId, pin);
        await enforce(await gateway, machineId, resolved, true);
        machines.set(machineId, resolved);
      } catch (error) {
        await Promise.allSettled(steps);
        await detach(machineId);
        throw error;
      }
    },
    adopt: ({ machineId, policy }) => setPolicy(machineId, policy),
    setPolicy,
    detach,
    async traffic() {
      return new Map(z.array(z.tuple([z.string(), z.number()])).parse(await (await gateway).call({ call: "traffic" })));
    },
    cutOff,
    async openUntil(until) {
      settings.leaseUntil = until;
      await (await gateway).call({ call: "lease", until });
    },
    onInsideConnection: doors.onConnection,
    trusted: [authority.certificate, ...trust.all],
    serveLedger: ledger.resolve,
    async deliver({ policy, ...errand }) {
      const resolved = await presets.resolve(policy);
      await (await gateway).call({ call: "deliver", ...errand, ...resolved });
    },
    notify: async (policy, request) => Outcome.parse(await (await gateway).call({ call: "notify", policy, request })),
    openAttempts: async () => z.array(z.string()).parse(await (await gateway).call({ call: "attempts" })),
    async takeEvents() {
      // A gateway that does not answer is replaced, and that is logged.
      await Promise.allSettled([gateway.then((client) => client.call({ call: "report" }))]);
      return events.splice(0);
    },
    guestSetup: (policy, imageRoot) =>
      guestSetup(policy, { authorities: [authority.certificate, ...trust.added], presets, imageRoot }),
    expandPreset: async (name) => (await presets.expand(name)).rules,
    async close() {
      closing = true;
      for (const machineId of machines.keys()) doors.close(machineId);
      const [last] = await Promise.allSettled([gateway]);
      if (last.status === "rejected") return;
      last.value.close();
      await last.value.closed;
    },
  };
}

/** Ends the gateway and releases every gateway namespace. No server may be running. */
export async function stopNetwork(home: Home): Promise<void> {
  const layout = networkLayout(home);
  await stopGateway(layout);
  const pinned = existsSync(layout.namespaces) ? await readdir(layout.namespaces) : [];
  await Promise.all(pinned.map((machineId) => releaseNamespace(layout.namespaceOf(machineId))));
  await rm(layout.run, { recursive: true, force: true });
}
