import { collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import { MachineState } from "../../contract/api/machines.ts";
import { hasCode } from "../../contract/errors.ts";
import type { Core } from "../../core/core.ts";
import { countMachines } from "../../core/machines/inspect.ts";

export interface Metrics {
  contentType: string;
  observe(request: { method: string; route: string; status: number }, seconds: number): void;
  render(): Promise<string>;
}

/** Prometheus metrics. No label holds a user's text. */
export function createMetrics(core: Core): Metrics {
  const registry = new Registry();
  const registers = [registry];
  // At its default of 10 ms, measuring the event loop's lag would be most of an idle server's work.
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 200 });
  const requests = new Histogram({
    name: "berth_http_request_duration_seconds",
    help: "Time to answer an API request, to the end of its stream.",
    labelNames: ["method", "route", "status"],
    buckets: [0.002, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30],
    registers,
  });
  const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
    new Gauge({ name, help, labelNames, registers });
  const machines = gauge("berth_machines", "Machines, by state.", "state");
  const ready = gauge("berth_ready_machines", "Machines that are booted ahead, and wait for a create.");
  const commands = gauge("berth_commands_running", "Commands that have not ended.");
  const memory = gauge("berth_host_memory_available_bytes", "Memory that the host has available.");
  const disk = gauge("berth_pool_room_bytes", "What machines can still write.");
  const trouble = gauge("berth_disk_trouble", "1 while machines are paused for a full disk or a read-only pool.");

  return {
    contentType: registry.contentType,
    observe: (labels, seconds) => requests.observe(labels, seconds),
    async render() {
      // A fleet with no host has no room, and that is when its metrics are wanted most.
      const noRoom = { memoryAvailable: 0, diskRoom: 0, diskTrouble: false };
      const room = core.host
        .capacity()
        .catch((error: unknown) => (hasCode(error, "no_capacity") ? noRoom : Promise.reject(error)));
      const [counts, capacity] = await Promise.all([countMachines(core), room]);
      for (const state of MachineState.options)
        machines.set({ state }, counts.find((row) => row.state === state)?.count ?? 0);
      ready.set(core.ready?.count() ?? 0);
      commands.set(core.commands.count());
      memory.set(capacity.memoryAvailable);
      disk.set(capacity.diskRoom);
      trouble.set(capacity.diskTrouble ? 1 : 0);
      return registry.metrics();
    },
  };
}
