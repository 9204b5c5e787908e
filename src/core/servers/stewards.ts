// Each host has one server that looks after its machines: their clocks, their exits, and what a dead server left half done.
import { type Expression, type SqlBool, sql } from "kysely";
import type { Core } from "../core.ts";
import { isAlone } from "./peers.ts";

export interface Stewards {
  /** The names of the hosts that this server looks after now. */
  hosts(): string[];
  /** Has a host's machines brought in line with the database, if this server looks after it. */
  review(host: string): void;
  /** Takes the hosts that wait for that. */
  takeDue(): string[];
  /** Until disposed, this server looks after it. */
  add(host: string): Disposable;
}

export function createStewards(): Stewards {
  const hosts = new Set<string>();
  const due = new Set<string>();
  return {
    hosts: () => [...hosts],
    review(host) {
      if (hosts.has(host)) due.add(host);
    },
    takeDue() {
      const taken = [...due];
      due.clear();
      return taken;
    },
    add(host) {
      for (const each of [hosts, due]) each.add(host);
      return {
        [Symbol.dispose]() {
          for (const each of [hosts, due]) each.delete(host);
        },
      };
    },
  };
}

/** Offers this server as a host's steward. `attach` runs each time that it becomes so, and is disposed when it stops. */
export function stewardHost(core: Core, host: string, attach: () => Disposable): Disposable {
  function duty(): Disposable {
    using held = new DisposableStack();
    held.use(core.stewards.add(host));
    held.use(attach());
    core.log.info({ host }, "looking after a host");
    return held.move();
  }
  return core.peers.stand(`steward:${host}`, duty, { spread: true });
}

export function onHosts(hosts: string[]): Expression<SqlBool> {
  return hosts.length === 0 ? sql<SqlBool>`1 = 0` : sql<SqlBool>`machines.host in (${sql.join(hosts)})`;
}

/** For a query of `machines`: those that this server looks after. */
export function stewarded(core: Core): Expression<SqlBool> {
  return isAlone(core) ? sql<SqlBool>`1 = 1` : onHosts(core.stewards.hosts());
}

/** For a table with a `serverId`: the rows whose server is gone. */
export const ofNoServer = sql<SqlBool>`("serverId" is null or "serverId" not in (select id from servers))`;
