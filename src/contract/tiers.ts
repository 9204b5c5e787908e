import type { Isolation } from "./api/machines.ts";
import { BerthError } from "./errors.ts";

/** All in which the tiers differ. docs/isolation.md lists these, and the conformance suite holds each tier to them. */
export interface Capabilities {
  /** systemd boots, in an image that has it. */
  systemd: boolean;
  docker: boolean;
  /** Memory and running processes can be saved. */
  live: boolean;
  /** `diff` can read its disk. */
  diff: boolean;
  /** A running machine takes a new `cpus`, `memory` and `pids` at once. Otherwise they hold from its next start. */
  resize: boolean;
}

export const TIERS: Record<Isolation, Capabilities> = {
  container: { systemd: true, docker: true, live: false, diff: true, resize: true },
  gvisor: { systemd: false, docker: false, live: true, diff: true, resize: false },
  microvm: { systemd: true, docker: true, live: true, diff: false, resize: false },
};

export function tiersWith(capability: keyof Capabilities): string[] {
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
