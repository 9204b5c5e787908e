import type { Host } from "../interface/host.ts";
import type { HostLease } from "../interface/lease.ts";
import { holdLease, type LeaseParts } from "./holder.ts";

/** The same host, but it runs nothing and sends nothing without a lease. */
export async function withLease(host: Host, parts: Omit<LeaseParts, "machines">): Promise<Host & { lease: HostLease }> {
  const { machines, commands, network } = host;
  const { check, ask, grant } = await holdLease({ ...parts, machines });
  const leased =
    <Args extends unknown[], Result>(call: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      check();
      return call(...args);
    };

  return {
    ...host,
    lease: { ask, grant },
    machines: {
      ...machines,
      async start(spec, options) {
        check(options.epoch);
        return machines.start(spec, options);
      },
      sleep: leased(machines.sleep),
      wake: leased(machines.wake),
      save: leased(machines.save),
      carryOn: leased(machines.carryOn),
      guest: leased(machines.guest),
    },
    commands: { ...commands, start: leased(commands.start) },
    network: { ...network, deliver: leased(network.deliver), notify: leased(network.notify) },
    eval: { run: leased(host.eval.run) },
  };
}
