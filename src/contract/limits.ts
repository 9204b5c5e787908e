import { GiB, KiB, MiB } from "./units.ts";

/** What the API refuses. docs/limits.md states each of these. */
export const LIMITS = {
  jsonBodyBytes: 2 * MiB,
  pageItems: 1000,
  labels: 64,
  variables: 256,
  /** The kernel's own limit on one argument or variable. */
  argumentBytes: 128 * KiB - 1,
  arguments: 8192,
  pathBytes: 4095,
  runningCommands: 512,
  /** Of one command's output, the first `logHeadBytes` and at least the last `logTailBytes` stay on disk. */
  logHeadBytes: 4 * MiB,
  logTailBytes: 60 * MiB,
  resultBytesDefault: 16 * MiB,
  resultBytes: 32 * MiB,
  forkCount: 100,
  minMemory: 64 * MiB,
  minDisk: 64 * MiB,
  maxDisk: 64 * 1024 * GiB,
  /** For each key. */
  requestsPerSecond: 1000,
  requestBurst: 5000,
  /** For each address, of requests with a wrong key or none. */
  refusalsPerSecond: 50,
  refusalBurst: 500,
} as const;
