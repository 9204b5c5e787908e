import type { WriteRule } from "../../contract/network/policy.ts";

/** A rule that is given again adds to its settings, and the later of two wins. */
export function mergeWriteRules(earlier: WriteRule[], later: WriteRule[]): WriteRule[] {
  const merged = new Map<string, WriteRule>();
  for (const each of [...earlier, ...later]) merged.set(each.rule, { ...merged.get(each.rule), ...each });
  return [...merged.values()];
}
