import { readSmallFile } from "../linux/small-files.ts";

const MS_PER_TICK = 10;
const ENOUGH_CORES = 0.4;

/** Of all the host's cores together. NaN on a kernel that does not say. */
function idleMs(): number {
  const [, idle, waiting] = /^cpu +\d+ \d+ \d+ (\d+) (\d+)/.exec(readSmallFile("/proc/stat") ?? "") ?? [];
  return (Number(idle) + Number(waiting)) * MS_PER_TICK;
}

/** The result says whether the host has been too busy since this call to have much of a core to spare. */
export function watchForRush(): () => boolean {
  const [since, before] = [performance.now(), idleMs()];
  return () => idleMs() - before < ENOUGH_CORES * (performance.now() - since);
}
