import { BerthError } from "../errors.ts";
import { inRange, parseAddress } from "./addresses.ts";
import { matchesWildcard, pathMayMatch, pathSurelyMatches, readingsOf } from "./paths.ts";
import type { GrantedSecret, NetworkMode, Policy, WritePolicy, WriteRule } from "./policy.ts";
import { isReservedName, parseRule, type Rule, WEB_PORTS } from "./rule.ts";

/** The rules that each preset of a policy stands for on this host. */
export type PresetRules = Partial<Record<string, string[]>>;

interface PolicyRule extends Rule {
  /** What the user would recognise: the rule itself, or its preset. */
  source: string;
  fromPreset: boolean;
}

export interface BoundSecret extends Omit<GrantedSecret, "rules"> {
  rules: PolicyRule[];
}

export interface CompiledWriteRule extends WriteRule {
  match: Rule;
}

export interface CompiledPolicy {
  machineName: string;
  mode: NetworkMode;
  allow: PolicyRule[];
  deny: PolicyRule[];
  secrets: BoundSecret[];
  writes: WritePolicy<CompiledWriteRule>;
}

export interface Endpoint {
  /** A canonical name, or an address. */
  host: string;
  port: number;
}

export interface Outbound extends Endpoint {
  /** The address that the name led to, or the name that a client gave to an address. Only deny rules look at it. */
  alias?: string | undefined;
  /** Absent while the question is only whether to take the connection. */
  request?: { method: string; target: string } | undefined;
}

export interface Allowed {
  allowed: true;
  /** Absent when the mode is `open` and no rule speaks. */
  rule: string | undefined;
  viaPreset: boolean;
  /** A method or a path decides here, so nothing may pass unread. */
  needsRequests: boolean;
  /** For a connection, the secrets bound to its host; for a request, those that it may use. */
  secrets: BoundSecret[];
}

export interface Denied {
  allowed: false;
  reason: "closed" | "deny-rule" | "no-rule" | "reserved";
  rule: string | undefined;
}

export type Verdict = Allowed | Denied;

/** Parses a policy once, so that decisions are cheap. Every preset that it names must be in `presets`. */
export function compilePolicy(policy: Policy, presets: PresetRules = {}): CompiledPolicy {
  const compile = (text: string): PolicyRule[] => {
    const rule = parseRule(text);
    if (rule.kind === "rule") return [{ ...rule, source: rule.text, fromPreset: false }];
    const rules = presets[rule.text];
    if (!rules) throw new BerthError("internal", `${rule.text} was not expanded`, { hint: "report this as a bug" });
    return rules.flatMap(compile).map((each) => ({ ...each, source: rule.text, fromPreset: true }));
  };
  const secrets = policy.secrets.map((secret) => ({ ...secret, rules: secret.rules.flatMap(compile) }));
  const { writes = { rules: [], speculative: false, recorded: [] } } = policy;
  return {
    machineName: policy.machineName,
    mode: policy.mode,
    allow: [...policy.allow.flatMap(compile), ...secrets.flatMap((secret) => secret.rules)],
    deny: policy.deny.flatMap(compile),
    secrets,
    writes: {
      ...writes,
      rules: writes.rules.flatMap((each) => compile(each.rule).map((match) => ({ ...each, match }))),
    },
  };
}

const deny = (reason: Denied["reason"], rule?: string): Denied => ({ allowed: false, reason, rule });
const coversEveryRequest = (rule: Rule) => rule.method === undefined && rule.path === undefined;
const coversPort = ({ port }: Rule, wanted: number) =>
  port === undefined ? WEB_PORTS.includes(wanted) : port === "*" || port === wanted;

function coversHost(host: string): (rule: Rule) => boolean {
  const address = /^[\d.]+$|:/.test(host) ? parseAddress(host) : undefined;
  return (rule) => {
    if (typeof rule.host !== "string") return address !== undefined && inRange(address, rule.host);
    return address ? rule.host === "*" : matchesWildcard(rule.host, host);
  };
}

export function covers({ host, port }: Endpoint): (rule: Rule) => boolean {
  const isHost = coversHost(host);
  return (rule) => coversPort(rule, port) && isHost(rule);
}

/** A matching deny wins over every allow. With no match, only `open` mode allows. */
export function decide(policy: CompiledPolicy, outbound: Outbound): Verdict {
  const { host, port, alias, request } = outbound;
  if (isReservedName(host)) return deny("reserved");
  if (policy.mode === "closed") return deny("closed");

  const isHost = coversHost(host);
  const isAlias = alias === undefined ? () => false : coversHost(alias);
  const reaches = (rule: Rule) => coversPort(rule, port) && isHost(rule);
  const denies = policy.deny.filter((rule) => coversPort(rule, port) && (isHost(rule) || isAlias(rule)));
  const readings = request ? readingsOf(request.target) : [];
  const method = request?.method.toUpperCase();

  const denial = denies.find((rule) => {
    if (!request) return coversEveryRequest(rule);
    // HEAD runs a server's GET handler.
    const sameMethod = !rule.method || rule.method === method || (rule.method === "GET" && method === "HEAD");
    return sameMethod && (!rule.path || pathMayMatch(rule.path, readings));
  });
  if (denial) return deny("deny-rule", denial.source);

  const permits = (rule: Rule) => {
    if (!reaches(rule)) return false;
    if (!request) return true;
    return (!rule.method || rule.method === request.method) && (!rule.path || pathSurelyMatches(rule.path, readings));
  };
  const allows = policy.allow.filter(permits);
  if (allows.length === 0 && policy.mode !== "open") return deny("no-rule");
  const whole = allows.find(coversEveryRequest);
  return {
    allowed: true,
    rule: (whole ?? allows[0])?.source,
    viaPreset: allows.some((rule) => rule.fromPreset),
    needsRequests: denies.length > 0 || (!whole && policy.mode !== "open"),
    secrets: policy.secrets.filter((secret) => secret.rules.some(permits)),
  };
}

/** Why nothing at this name can be reached on any port, or nothing if something can. */
export function decideLookup(policy: CompiledPolicy, name: string): Denied | undefined {
  if (isReservedName(name)) return deny("reserved");
  if (policy.mode === "closed") return deny("closed");
  const isHost = coversHost(name);
  const denial = policy.deny.find((rule) => rule.port === "*" && coversEveryRequest(rule) && isHost(rule));
  if (denial) return deny("deny-rule", denial.source);
  return policy.mode === "open" || policy.allow.some(isHost) ? undefined : deny("no-rule");
}
