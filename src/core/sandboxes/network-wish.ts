// From what an E2B client asks of the network to Berth's mode and rules, within what the operator allows.
import { BerthError } from "../../contract/errors.ts";
import type { NetworkMode } from "../../contract/network/policy.ts";
import { parseRule } from "../../contract/network/rule.ts";
import type { NetworkWish, SandboxSettings } from "./rows.ts";

const EVERYTHING = "0.0.0.0/0:*";
/** A range wider than this is the open network by another name. */
const WIDEST_BITS = 8;

export const OPEN_NETWORK_HINT = "name hosts in allowOut, or have the operator set e2b.openNetwork in config.yaml";

export function openNetworkRefused(): BerthError {
  return new BerthError("forbidden", "this server does not give sandboxes an open network", {
    hint: OPEN_NETWORK_HINT,
  });
}

/** An address or a range covers every port, and a name 80 and 443. Anything else is read as one of Berth's rules. */
function ruleFor(entry: string): string {
  const [, address, bits = ""] = /^([\d.]+|[\da-f]*:[\da-f]*:[\da-f:.]*)(\/\d+)?$/i.exec(entry) ?? [];
  if (!address) return parseRule(entry).text;
  return parseRule(`${address.includes(":") ? `[${address}]` : address}${bits}:*`).text;
}

function coversTheInternet(text: string): boolean {
  const rule = parseRule(text);
  if (rule.kind === "preset") return false;
  return typeof rule.host === "string" ? /^[*.]+$/.test(rule.host) : rule.host[1] < WIDEST_BITS;
}

export function grantWish(
  wish: NetworkWish,
  operator: Pick<SandboxSettings, "openNetwork" | "allow">,
  ceiling: NetworkMode,
): { net: NetworkMode; allow: string[]; deny: string[] } {
  const [allow, deny] = [(wish.allowOut ?? []).map(ruleFor), (wish.denyOut ?? []).map(ruleFor)];
  if (!operator.openNetwork && allow.some(coversTheInternet)) throw openNetworkRefused();
  // For E2B an allow wins over a deny, and for Berth the reverse. So "nothing but these" becomes an allowlist.
  if (wish.internet === false || deny.includes(EVERYTHING) || ceiling === "closed")
    return { net: allow.length > 0 ? "allowlist" : "closed", allow, deny: [] };
  return {
    net: operator.openNetwork ? ceiling : "allowlist",
    allow: [...new Set([...operator.allow, ...allow])],
    deny: deny.filter((rule) => !allow.includes(rule)),
  };
}
