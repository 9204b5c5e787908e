// A host in another process, as a server sees it.
import type { Host } from "../interface/host.ts";
import { createCalls } from "./client/calls.ts";
import { lastingCommands } from "./client/commands.ts";
import { type HostAddress, type HostIdentity, type LinkOptions, openLink } from "./client/link.ts";
import { beSteward, type Listeners } from "./client/steward.ts";
import { setConstants, stubsOf } from "./client/stubs.ts";
import type { Credentials } from "./credentials.ts";
import { METHODS } from "./methods.ts";

export type { HostAddress, HostIdentity } from "./client/link.ts";

/** Its constants, such as `sftpServer`, are set at each connection. Before the first they are undefined. */
export interface RemoteHost extends Required<Host>, Disposable {
  /** Resolves once it is connected, or throws why it is not. */
  ready(): Promise<HostIdentity>;
  connected(): boolean;
  /**
   * Called at each connection. `restarted` is true for the first, and whenever the host's process is another than before.
   * Such a process holds back calls on the boots that it found, until the steward has called `machines.apply` for each.
   */
  onConnected(listener: (host: HostIdentity & { restarted: boolean }) => void): void;
  /** Until this is disposed of, `onExit`, `onInsideConnection` and `serveLedger` are served here and at no other server. */
  steward(): Disposable;
}

/**
 * Returns at once, and connects again whenever it must. A call rides out a short break, and is done once. Past that it
 * throws one of the errors in `interface/reach.ts`.
 *
 * @example
 * using host = connectHost({ host: "10.0.0.2", port: 7424 }, await readCredentials(file, "server"), { log });
 * await host.capacity();
 */
export function connectHost(address: HostAddress, credentials: Credentials, options: LinkOptions): RemoteHost {
  const watchers: Parameters<RemoteHost["onConnected"]>[0][] = [];
  const listeners: Listeners = { exits: [], ledger: Promise.withResolvers(), inside: Promise.withResolvers() };
  let incarnation: string | undefined;

  const link = openLink(address, credentials, {
    ...options,
    onGreeting: ({ constants }) => setConstants(remote, METHODS, constants),
    onConnected({ identity }) {
      const restarted = identity.incarnation !== incarnation;
      ({ incarnation } = identity);
      for (const watcher of watchers) {
        Promise.try(watcher, { ...identity, restarted }).catch((err: unknown) =>
          options.log.error({ err, host: identity.name }, "cannot take up a host that has connected"),
        );
      }
    },
  });

  // The table's type holds it to `Host`.
  const stubs = stubsOf(createCalls(link), METHODS) as Required<Host>;
  const remote: RemoteHost = {
    ...stubs,
    commands: lastingCommands(stubs.commands, link),
    machines: { ...stubs.machines, onExit: (listener) => void listeners.exits.push(listener) },
    network: { ...stubs.network, serveLedger: listeners.ledger.resolve, onInsideConnection: listeners.inside.resolve },
    ready: async () => (await link.connection()).identity,
    connected: () => link.current() !== undefined,
    onConnected: (watcher) => void watchers.push(watcher),
    steward: () => beSteward(link, listeners, options.log),
    [Symbol.dispose]: () => link[Symbol.dispose](),
  };
  return remote;
}
