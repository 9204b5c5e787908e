// A task's memory is read by every machine that has the task, so no secret of the vault goes into it.
import type { Core } from "../core.ts";
import { maskFor } from "../timeline/secrets.ts";

/** `value` is text or JSON, and comes back in the same shape. What only looks like a credential stays: it is needed again. */
export async function redacted<T>(core: Core, projectId: string, value: T): Promise<T> {
  const mask = await maskFor(core.db, projectId);
  function walk(part: unknown): unknown {
    if (typeof part === "string") return mask.applyVault(part);
    if (Array.isArray(part)) return part.map(walk);
    if (typeof part !== "object" || part === null) return part;
    return Object.fromEntries(Object.entries(part).map(([key, inner]) => [mask.applyVault(key), walk(inner)]));
  }
  return walk(value) as T;
}
