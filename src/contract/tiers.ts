import type { Isolation } from "./api/machines.ts";
import { BerthError } from "./errors.ts";

/** All in which the tiers differ. docs/isolation.md lists these, and the conformance suite holds each tier to them. */
export interface Capabilities {
  /** systemd boots, in an image that has it. */
  systemd: boolean;
  docker: boolean;
  /** `sudo` and its like can make an ordinary user root. */
  setuid: boolean;
  /** Files on its disk take extended attributes. */
  xattrs: boolean;
  /** A signal to a command on a terminal reaches the job in its foreground, and not the shell. */
  jobSignals: boolean;
  /** Memory and running processes can be saved. */
  live: boolean;
  /** Its snapshots can start machines of the other tiers. */
  portable: boolean;
  /** The host sees which files a command changed, for the timeline. */
  changedFiles: boolean;
  /** The host sees which programs start, for the timeline. */
  programs: boolean;
  /** A running machine takes a new `cpus`, `memory` and `pids` at once. Otherwise they hold from its next start. */
  resize: boolean;
  /** No process or thread starts past `pids`. Otherwise only some are refused. */
  exactPids: boolean;
  /** It mounts volumes and repositories. */
  mounts: boolean;
  buckets: boolean;
  /** A running machine sees a mount that has become writable. Otherwise it does from its next start. */
  remount: boolean;
}

const ALL: Capabilities = {
  systemd: true,
  docker: true,
  setuid: true,
  xattrs: true,
  jobSignals: true,
  live: true,
  portable: true,
  changedFiles: true,
  programs: true,
  resize: true,
  exactPids: true,
  mounts: true,
  buckets: true,
  remount: true,
};

export const TIERS: Record<Isolation, Capabilities> = {
  container: { ...ALL, live: false },
  gvisor: {
    ...ALL,
    systemd: false,
    docker: false,
    setuid: false,
    xattrs: false,
    jobSignals: false,
    programs: false,
    exactPids: false,
    buckets: false,
    remount: false,
  },
  microvm: {
    ...ALL,
    portable: false,
    changedFiles: false,
    programs: false,
    resize: false,
    mounts: false,
    buckets: false,
    remount: false,
  },
};

function tiersWith(capability: keyof Capabilities): string[] {
  return Object.entries(TIERS).flatMap(([tier, can]) => (can[capability] ? [tier] : []));
}

/** `doing` completes "the container tier cannot". */
export function requireCapability(
  isolation: Isolation,
  capability: keyof Capabilities,
  options: { doing: string; field?: string },
): void {
  if (TIERS[isolation][capability]) return;
  const able = tiersWith(capability).join(" or ");
  throw new BerthError("unsupported", `the ${isolation} tier cannot ${options.doing}: that needs the ${able} tier`, {
    hint: `create the machine with --isolation ${able}`,
    field: options.field,
  });
}
