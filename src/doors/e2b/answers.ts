// Sandboxes, snapshots and readings, as E2B's clients read them.
import type { Machine } from "../../contract/api/machines.ts";
import { MiB } from "../../contract/units.ts";
import { timeOf } from "../../core/pages.ts";
import type { Reading } from "../../core/sandboxes/metrics.ts";
import type { Sandbox } from "../../core/sandboxes/rows.ts";
import type { SandboxSnapshot } from "../../core/sandboxes/snapshots.ts";

/** The clients choose by this which calls they make. */
const ENVD_VERSION = "0.6.4";

export const DISK_ONLY =
  "disk only: memory and running processes were not copied, which needs a running sandbox on the gvisor or microvm tier";

export function describeSandbox(sandbox: Sandbox): object {
  const { machine, template, network } = sandbox;
  return {
    sandboxID: machine.id,
    templateID: template,
    alias: template,
    clientID: "berth",
    envdVersion: ENVD_VERSION,
    state: sandbox.paused ? "paused" : "running",
    startedAt: machine.createdAt,
    endAt: timeOf(sandbox.endAt),
    expiresAt: timeOf(sandbox.deleteAt),
    pausedRetentionSeconds: sandbox.pausedRetention,
    pauseMode: sandbox.paused ? (machine.state === "asleep" || machine.live ? "full" : "filesystem") : undefined,
    cpuCount: Math.ceil(machine.cpus),
    memoryMB: Math.floor(machine.memory / MiB),
    diskSizeMB: Math.floor(machine.disk / MiB),
    metadata: sandbox.metadata,
    network: { allowOut: network.allowOut, denyOut: network.denyOut, allowPublicTraffic: sandbox.publicPorts },
    lifecycle: { onTimeout: sandbox.onTimeout === "kill" ? "kill" : "pause", autoResume: machine.autoResume },
  };
}

/** The clients pass on only the id and the names, so the id's tag is where a program can see what it got. */
export function describeSnapshot({ id, name, memory }: SandboxSnapshot): object {
  return { snapshotID: `${id}:${memory ? "default" : "disk-only"}`, names: name ? [name] : [], memory };
}

export function describeReading({ at, cores, memory, disk }: Reading, machine: Machine): object {
  return {
    timestamp: timeOf(at),
    timestampUnix: Math.floor(at / 1000),
    cpuCount: Math.ceil(machine.cpus),
    cpuUsedPct: Math.min(100, Math.round((cores / machine.cpus) * 10_000) / 100),
    memUsed: memory,
    memTotal: machine.memory,
    memCache: 0,
    diskUsed: disk,
    diskTotal: machine.disk,
  };
}
