import { readFileSync } from "node:fs";

/**
 * Reads a counter that the kernel keeps in memory, as in a cgroup. That waits for no disk, and the trips through the
 * thread pool would cost the event loop more than the read does.
 */
export async function readCounter(path: string): Promise<string> {
  return readFileSync(path, "utf8");
}
