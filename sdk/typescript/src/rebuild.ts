import { POLL_SECONDS } from "./command.ts";
import type { MachineInfo } from "./types/machines.ts";
import type { PackageReport, RebuildReport, RebuildSettings } from "./types/rebuild.ts";
import type { CallOptions } from "./types/values.ts";
import type { Api } from "./wire/api.ts";

export interface MachineRebuilds<Machine> {
  /**
   * Moves it to another image, keeping `/root`, `/home`, Docker's data and `keep`. If this fails, it is as it was.
   *
   * @example
   * const { leftBehind, undo } = await machine.rebuild({ image: "ubuntu-24.04", keep: ["/srv"] });
   */
  rebuild(options?: RebuildSettings & CallOptions): Promise<RebuildReport & { machine: Machine }>;
  lastRebuild(options?: CallOptions): Promise<RebuildReport>;
  /** Waits until this boot has applied `/root/berth.packages`, or the machine stops running. A failure is a result. */
  waitForPackages(options?: CallOptions): Promise<PackageReport>;
  /** Applies `/root/berth.packages` now, and waits for that unless `wait` is false. */
  applyPackages(options?: { wait?: boolean } & CallOptions): Promise<PackageReport>;
}

export function machineRebuilds<Machine>(
  api: Api,
  machine: string,
  adopt: (info: MachineInfo) => Machine,
): MachineRebuilds<Machine> {
  const params = { machine };

  async function waitForPackages({ signal }: CallOptions = {}): Promise<PackageReport> {
    for (;;) {
      const report = await api.json<PackageReport>("getPackages", { params, query: { wait: POLL_SECONDS }, signal });
      if (report.state !== "checking" && report.state !== "installing") return report;
      const { state } = await api.json<MachineInfo>("getMachine", { params, signal });
      if (state === "asleep" || state === "archived" || state === "failed") return report;
    }
  }

  return {
    async rebuild({ signal, ...json } = {}) {
      const answer = await api.json<RebuildReport & { machine: MachineInfo }>("rebuildMachine", {
        params,
        json,
        signal,
      });
      return { ...answer, machine: adopt(answer.machine) };
    },
    lastRebuild: ({ signal } = {}) => api.json("getLastRebuild", { params, signal }),
    waitForPackages,
    async applyPackages({ wait = true, signal } = {}) {
      const report = await api.json<PackageReport>("applyPackages", { params, signal });
      return wait ? waitForPackages({ signal }) : report;
    },
  };
}
