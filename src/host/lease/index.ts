import type { Host } from "../interface/host.ts";
import type { HostLease } from "../interface/lease.ts";
import { holdLease, type LeaseParts } from "./holder.ts";

/** The same host, but it runs nothing and sends nothing without a lease. */
export async function withLease(host: Host, parts: Omit<LeaseParts, "machines">): Promise<Host & { lease: HostLease }> {
  const { machines, commands, network } = host;
  const lease = await holdLease({ ...parts, machines });
  async function leased<T>(call: () => Promise<T>, epoch?: number): Promise<T> {
    lease.check(epoch);
    return call();
  }

  return {
    ...host,
    lease,
    machines: {
      ...machines,
      start: (spec, options) => leased(() => machines.start(spec, options), options.epoch),
      sleep: (...args) => leased(() => machines.sleep(...args)),
      wake: (...args) => leased(() => machines.wake(...args)),
      save: (...args) => leased(() => machines.save(...args)),
      guest: (...args) => leased(() => machines.guest(...args)),
    },
    commands: { ...commands, start: (...args) => leased(() => commands.start(...args)) },
    network: {
      ...network,
      deliver: (...args) => leased(() => network.deliver(...args)),
      notify: (...args) => leased(() => network.notify(...args)),
    },
    eval: { run: (...args) => leased(() => host.eval.run(...args)) },
  };
}
