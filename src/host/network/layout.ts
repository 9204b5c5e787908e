import { join } from "node:path";
import { BerthError } from "../../contract/errors.ts";
import type { Home } from "../../lib/home.ts";

/** Where the network keeps things. What is under `run` ends with the host's boot. */
export function networkLayout(home: Home) {
  const [stored, run] = [join(home.root, "network"), join(home.run, "network")];
  return {
    stored,
    authority: join(stored, "authority.pem"),
    standIns: join(stored, "stand-ins"),
    log: join(stored, "gateway.log"),
    run,
    control: join(run, "control.sock"),
    handover: join(run, "handover.sock"),
    pidFile: join(run, "gateway.pid"),
    namespaces: join(run, "namespaces"),
    namespaceOf(machineId: string): string {
      if (!/^[\w-]{1,100}$/.test(machineId)) {
        throw new BerthError("invalid_argument", "that is not a machine's id", { hint: "see berth ls" });
      }
      return join(run, "namespaces", machineId);
    },
    cgroup: `berth-${home.tag}-gateway`,
  };
}

export type NetworkLayout = ReturnType<typeof networkLayout>;
