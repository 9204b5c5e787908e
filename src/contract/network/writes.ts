// How a policy treats a request that may write. Whether the request is allowed at all is decided before.
import { type CompiledPolicy, type CompiledWriteRule, covers, type Endpoint } from "./decide.ts";
import { pathMayMatch, pathSurelyMatches, readingsOf } from "./paths.ts";
import { WRITE_MODES, type WriteMode } from "./policy.ts";

export const DEFAULT_WINDOW_SECONDS = 24 * 3600;
const DEFAULT_WAIT_SECONDS = 20;

export interface Treatment {
  mode: WriteMode;
  identity: string[];
  treatAs: "read" | "write" | undefined;
  idempotent: boolean;
  honoursKey: boolean;
  window: number;
  wait: number;
}

/** Upstreams that are documented to do a request once for each `Idempotency-Key`. */
const HONOUR_KEYS = ["api.stripe.com"];

const strictness = (mode: WriteMode | undefined) => (mode ? WRITE_MODES.indexOf(mode) : -1);
const stricter = (a: WriteMode | undefined, b: WriteMode | undefined) => (strictness(b) > strictness(a) ? b : a);
const literalLength = (pattern = "") => pattern.replaceAll("*", "").length;

function specificity({ match, writes }: CompiledWriteRule): number[] {
  const { path, method, host, port } = match;
  return [
    literalLength(path),
    Number(path !== undefined && !path.includes("*")),
    Number(method !== undefined),
    typeof host === "string" ? literalLength(host) : host[1],
    Number(typeof port === "number"),
    strictness(writes),
  ];
}

/** The most specific first. Between equals the stricter comes first, so the order of writing never matters. */
function rulesAt(policy: CompiledPolicy, endpoint: Endpoint & { alias?: string | undefined }): CompiledWriteRule[] {
  const reaches = covers(endpoint);
  const reachesAlias = covers({ ...endpoint, host: endpoint.alias ?? endpoint.host });
  return policy.writes.rules
    .filter(({ match, writes }) => reaches(match) || (reachesAlias(match) && strictness(writes) >= strictness("ask")))
    .map((rule) => ({ rule, rank: specificity(rule) }))
    .sort(
      (a, b) =>
        b.rank.map((part, i) => part - (a.rank[i] ?? 0)).find((difference) => difference !== 0) ??
        a.rule.rule.localeCompare(b.rule.rule),
    )
    .map(({ rule }) => rule);
}

const isRecordedAnyway = ({ writes, secrets }: CompiledPolicy, endpoint: Endpoint): boolean =>
  writes.speculative ||
  writes.recorded.includes(`${endpoint.host}:${endpoint.port}`) ||
  secrets.some((secret) => secret.rules.some(covers(endpoint)));

/**
 * Nothing if the ledger is not concerned with this request. Each setting comes from the most specific rule that has it.
 * Where a path can be read in several ways, or a header names another method, the strictest reading counts.
 */
export function treatmentOf(
  policy: CompiledPolicy,
  endpoint: Endpoint,
  request: { methods: string[]; target: string },
): Treatment | undefined {
  const atHost = rulesAt(policy, endpoint);
  if (atHost.length === 0 && !policy.writes.mode && !isRecordedAnyway(policy, endpoint)) return undefined;
  const readings = readingsOf(request.target);
  const isSure = ({ match: { method, path } }: CompiledWriteRule) =>
    request.methods.every((each) => (method ?? each) === each) && (!path || pathSurelyMatches(path, readings));
  const possible = atHost.filter(
    ({ match: { method, path } }) =>
      (!method || request.methods.includes(method)) && (!path || pathMayMatch(path, readings)),
  );
  const sure = atHost.filter(isSure);
  const setting = <Name extends keyof CompiledWriteRule>(name: Name) =>
    sure.find((rule) => rule[name] !== undefined)?.[name];
  /** The rules that may match, and that would win if they did. */
  const rivals = (name: "writes" | "treatAs") => {
    const winner = sure.find((rule) => rule[name] !== undefined);
    return possible.filter((rule) => !winner || atHost.indexOf(rule) < atHost.indexOf(winner));
  };

  const identity = setting("identity") ?? [];
  const stated = setting("writes") ?? policy.writes.mode ?? (identity.length > 0 ? "once" : "pass");
  return {
    mode: rivals("writes").reduce((mode, rule) => stricter(mode, rule.writes) ?? mode, stated),
    identity,
    treatAs: rivals("treatAs").some((rule) => rule.treatAs === "write") ? "write" : setting("treatAs"),
    idempotent: setting("idempotent") ?? false,
    honoursKey: setting("honoursKey") ?? HONOUR_KEYS.includes(endpoint.host),
    window: setting("window") ?? DEFAULT_WINDOW_SECONDS,
    wait: setting("wait") ?? DEFAULT_WAIT_SECONDS,
  };
}

/**
 * How closely a connection must be read. `none`: not at all. `recorded` and `matched`: its HTTP must be, for `pass` and
 * for `once`. `guarded`: a write needs leave here, so nothing may pass unread.
 */
export function scrutinyOf(policy: CompiledPolicy, endpoint: Endpoint): "none" | "recorded" | "matched" | "guarded" {
  const rules = rulesAt(policy, endpoint);
  const whole = rules.filter(({ match }) => match.method === undefined && match.path === undefined);
  const narrow = rules.filter((rule) => !whole.includes(rule));
  const onlyReads = whole.find((rule) => rule.treatAs)?.treatAs === "read";
  if (onlyReads && narrow.every((rule) => rule.treatAs !== "write")) return "none";

  const base = whole.find((rule) => rule.writes)?.writes ?? policy.writes.mode;
  const strictest = narrow.reduce((mode, rule) => stricter(mode, rule.writes), base);
  if (policy.writes.speculative || strictest === "ask" || strictest === "deny") return "guarded";
  if (strictest === "once" || rules.some((rule) => rule.identity)) return "matched";
  return strictest || rules.length > 0 || isRecordedAnyway(policy, endpoint) ? "recorded" : "none";
}
