// What lifts a denial. The gateway has worked that out, and says it in the denial's hint.
import type { NetworkPolicy } from "@berth/sdk";

export interface Lift {
  net?: "allowlist";
  remove: string[];
  allow: string[];
}

/** One host, or a method and a path on it. The machine chose these words, so they may not spell a wider rule. */
const NARROW = /^([A-Z]+ )?([a-z0-9_][\w.-]*|\[[\da-f:]+\])(:\d+)?(\/[\w.~@:+,=/-]*)?$/i;
const RANGE = /^(\S+ )?[\d.]+\/\d/;
const isNarrow = (rule = ""): boolean => NARROW.test(rule) && !RANGE.test(rule);

export function liftIn(hint: string): Lift | undefined {
  const lift: Lift = { remove: [], allow: [] };
  for (const command of hint.split(" && ")) {
    const [, verb, rest = ""] = /^berth net (mode|rm|allow) \S+ (.+)$/.exec(command) ?? [];
    const words = [...rest.matchAll(/'([^']*)'|(\S+)/g)].map(([, quoted, bare]) => quoted ?? bare ?? "");
    if (verb === "mode" && rest === "allowlist") lift.net = rest;
    else if (verb === "rm") lift.remove.push(...words);
    else if (verb === "allow" && words.length === 1 && isNarrow(words[0])) lift.allow.push(...words);
    else return undefined;
  }
  return lift;
}

/** What is still to do of it, if anything. */
export function remaining(lift: Lift, policy: Pick<NetworkPolicy, "mode" | "allow" | "deny">): Lift | undefined {
  const net = policy.mode === "closed" ? "allowlist" : undefined;
  const remove = lift.remove.filter((rule) => policy.deny.includes(rule));
  const allow = policy.mode === "open" ? [] : lift.allow.filter((rule) => !policy.allow.includes(rule));
  return net || remove.length + allow.length > 0 ? { net, remove, allow } : undefined;
}
