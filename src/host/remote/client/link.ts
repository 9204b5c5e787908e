// Keeps a connection to one host, and makes another whenever it is lost.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";
import type { Logger } from "pino";
import { VERSION } from "../../../contract/version.ts";
import { messageOf } from "../../../lib/system-errors.ts";
import { HostUnreachableError } from "../../interface/reach.ts";
import { type Credentials, hostIdOf, memberOf } from "../credentials.ts";
import { type Line, openLine } from "../wire/line.ts";
import { packetsOn } from "../wire/packets.ts";
import { Greeting, HOST_PROTOCOL } from "../wire/protocol.ts";

const PATIENCE_MS = 10_000;
const RETRY_MS = { first: 50, most: 1000 };

export interface HostAddress {
  host: string;
  port: number;
}

export interface HostIdentity {
  id: string;
  /** From its certificate. */
  name: string;
  version: string;
  /** Differs each time that `berth host` starts. */
  incarnation: string;
}

export interface LinkOptions {
  log: Logger;
  /** Any other host at that address is refused. */
  expect?: { id?: string | undefined; name?: string | undefined };
  /** For how long after a loss calls wait for the next connection. Later ones fail at once. 10 s unless told. */
  patienceMs?: number;
}

export interface Connection extends Line {
  identity: HostIdentity;
}

export interface Link extends Disposable {
  /** For messages. */
  label: string;
  current(): Connection | undefined;
  /** Throws HostUnreachableError once patience has run out. */
  connection(): Promise<Connection>;
  /** Waits however long it takes. It throws only once the link is disposed of. */
  eventually(): Promise<Connection>;
}

export function openLink(
  address: HostAddress,
  credentials: Credentials,
  options: LinkOptions & {
    /** If it throws, the host is refused. */
    onGreeting(greeting: Greeting): void;
    onConnected(connection: Connection): void;
  },
): Link {
  const { log, expect = {}, patienceMs = PATIENCE_MS } = options;
  const place = `${address.host.includes(":") ? `[${address.host}]` : address.host}:${address.port}`;
  const label = expect.name ? `"${expect.name}" at ${place}` : place;
  const client = randomUUID();
  const closing = new AbortController();
  let line: Line | undefined;
  let connection: Connection | undefined;
  let givenUp: Error | undefined;
  let changed = Promise.withResolvers<void>();

  function announce(): void {
    changed.resolve();
    changed = Promise.withResolvers();
  }
  const unreachable = (why: string): Error => new HostUnreachableError(label, why);
  const current = (): Connection | undefined => (connection?.isLost() ? undefined : connection);

  async function dial(): Promise<Connection> {
    let name: string | undefined;
    const socket = connect({
      ...address,
      ...credentials.tls,
      rejectUnauthorized: true,
      // A host is known by its name in the fleet, whatever its address.
      checkServerIdentity(_, certificate) {
        const member = memberOf({ subjectAltName: certificate.subjectaltname });
        if (member?.role !== "host") return new Error("its certificate is not a host's");
        if (member.name !== (expect.name ?? member.name)) return new Error(`its certificate is "${member.name}"'s`);
        name = member.name;
        return undefined;
      },
    }).setNoDelay(true);
    let greeted = false;
    const opened = openLine(socket, {
      lossOf: (why) =>
        unreachable(name && !greeted ? `${why} before its greeting; it may not trust this server's certificate` : why),
    });
    line = opened;
    const hello = opened.open({ type: "hello", protocol: HOST_PROTOCOL, version: VERSION, client });
    const greeting = await packetsOn(hello).receive(Greeting);
    greeted = true;
    if (name === undefined) throw new Error("it showed no certificate");
    const id = hostIdOf(name, greeting.seed);
    if (id !== (expect.id ?? id)) throw new Error(`its id is ${id} and not ${expect.id}, so it has another home`);
    options.onGreeting(greeting);
    opened.beatOn(hello);
    return { ...opened, identity: { id, name, version: greeting.version, incarnation: greeting.incarnation } };
  }

  /** Patience runs out only when a try has failed too, so that callers are told a cause. */
  async function reconnect(): Promise<Connection | undefined> {
    let failure: Error | undefined;
    let late = false;
    function judge(): void {
      if (!late || !failure || closing.signal.aborted) return;
      if (failure.message !== givenUp?.message) log.warn({ host: place }, failure.message);
      givenUp = failure;
      announce();
    }
    using _patience = setTimeout(() => {
      late = true;
      judge();
    }, patienceMs);
    for (let pause = RETRY_MS.first; !closing.signal.aborted; pause = Math.min(pause * 2, RETRY_MS.most)) {
      try {
        return await dial();
      } catch (error) {
        line?.drop("it was refused");
        failure = error instanceof HostUnreachableError ? error : unreachable(messageOf(error));
        judge();
      }
      await Promise.allSettled([sleep(pause, undefined, { signal: closing.signal })]);
    }
    return undefined;
  }

  async function keep(): Promise<void> {
    for (connection = await reconnect(); connection && !closing.signal.aborted; connection = await reconnect()) {
      givenUp = undefined;
      options.onConnected(connection);
      announce();
      const { message } = await connection.lost;
      if (closing.signal.aborted) return;
      log.warn({ host: place }, message);
      // A host that greets and hangs up must not make this spin.
      await sleep(RETRY_MS.first);
    }
  }
  void keep();

  async function wait(failure: () => unknown): Promise<Connection> {
    for (;;) {
      const found = current();
      if (found) return found;
      const error = closing.signal.reason ?? failure();
      if (error) throw error;
      await changed.promise;
    }
  }

  return {
    label,
    current,
    connection: () => wait(() => givenUp),
    eventually: () => wait(() => undefined),
    [Symbol.dispose]() {
      const why = "this server has let go of it";
      closing.abort(unreachable(why));
      line?.drop(why);
      announce();
    },
  };
}
