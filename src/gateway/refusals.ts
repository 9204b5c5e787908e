import { type CompiledPolicy, type Denied, decide, type Outbound } from "../contract/network/decide.ts";
import { asGitRequest } from "../contract/network/paths.ts";
import { NO_MACHINE } from "../contract/network/policy.ts";
import { RESERVED_NAME, WEB_PORTS } from "../contract/network/rule.ts";
import { shellWord } from "../lib/shell-word.ts";

/** Why the gateway does not pass something on, in words for whoever is inside the machine. */
export class Refusal extends Error {
  /** 403 is a denial by policy; the others are failures. */
  readonly status: 400 | 403 | 429 | 502;
  readonly hint: string;
  readonly rule: string | undefined;

  constructor(status: Refusal["status"], reason: string, hint: string, rule?: string) {
    super(printable(reason, 1500));
    this.status = status;
    this.hint = printable(hint, 1500);
    this.rule = rule;
  }
}

/** A guest's text, made safe for a terminal. */
export function printable(text: string, limit: number): string {
  return text.slice(0, limit).replace(/[^ -~]/g, "?");
}

const pathOf = ({ request }: Outbound) => request?.target.replace(/\?.*/s, "") ?? "";

/** `[METHOD ]HOST:PORT[/PATH]`. The query is left out, as it often holds a token. */
export function describe(outbound: Outbound): string {
  const { host, port, request } = outbound;
  return printable(`${request ? `${request.method} ` : ""}${host}:${port}${pathOf(outbound)}`, 500);
}

/** The narrowest rule that is likely to be wanted: the host, or one route where the host is already partly allowed. */
export function ruleFor(outbound: Outbound, partlyAllowed: boolean): string {
  const { host, port, request } = outbound;
  const endpoint = WEB_PORTS.includes(port) ? host : `${host}:${port}`;
  if (!partlyAllowed || !request) return endpoint;
  const path = pathOf(outbound);
  const isPlain = /^\/[\w.~@:+,=/-]{0,300}$/.test(path) && !/\/\/|\/\.\.?(\/|$)/.test(path);
  if (!isPlain) return `${request.method} ${endpoint}`;
  // A clone is several requests, and only the first has been seen.
  const git = asGitRequest(path);
  return git ? endpoint + git.repository : `${request.method} ${endpoint}${path}`;
}

/** Each costs a decision, and a machine can ask for any number of hints. */
const MOST_RULES_IN_HINT = 8;

/** The commands that together lift a denial, found by trying each on a copy of the policy. */
function commandsToAllow(policy: CompiledPolicy, outbound: Outbound): string {
  const { machineName } = policy;
  if (machineName === NO_MACHINE)
    return `run it with --allow ${shellWord(ruleFor(outbound, false))}, and no --deny that covers that`;
  const commands: string[] = [];
  const next = { ...policy };
  if (next.mode === "closed") {
    commands.push(`berth net mode ${machineName} allowlist`);
    next.mode = "allowlist";
  }
  const removed: string[] = [];
  let verdict = decide(next, outbound);
  while (!verdict.allowed && verdict.rule !== undefined && removed.length < MOST_RULES_IN_HINT) {
    const { rule } = verdict;
    removed.push(rule);
    // `net rm` takes a rule out of both lists.
    for (const list of ["allow", "deny"] as const) next[list] = next[list].filter(({ source }) => source !== rule);
    verdict = decide(next, outbound);
  }
  if (removed.length > 0) commands.push(`berth net rm ${machineName} ${removed.map(shellWord).join(" ")}`);
  if (!verdict.allowed && verdict.reason === "no-rule") {
    const partlyAllowed = decide(next, { ...outbound, request: undefined }).allowed;
    commands.push(`berth net allow ${machineName} ${shellWord(ruleFor(outbound, partlyAllowed))}`);
  }
  return commands.join(" && ");
}

export function explainDenial(policy: CompiledPolicy, outbound: Outbound, { reason, rule }: Denied): Refusal {
  if (reason === "reserved") return new Refusal(403, `${RESERVED_NAME} is reserved`, "use another name");
  const why = {
    "no-rule": "no rule allows it",
    closed: "its network is closed",
    "deny-rule": `the rule ${shellWord(rule ?? "")} denies it`,
  };
  return new Refusal(403, why[reason], commandsToAllow(policy, outbound), rule);
}

export function namesDisagree(claimed: string, where: string, dialled: string): Refusal {
  const reason = `${where} names ${claimed.slice(0, 260)}, but the connection is to ${dialled}`;
  return new Refusal(403, reason, "connect to the host that you name");
}

export function tooMany(what: string): Refusal {
  return new Refusal(429, `the machine is at its limit of ${what}`, "do less at once, and try again");
}

/** Only an error's code is quoted: its message may hold a header's value or a proxy's password. */
export function upstreamFailure(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const code = error instanceof Error && "code" in error ? String(error.code) : "connection lost";
  if (/^(ENOTFOUND|EAI_)/.test(code)) {
    return new Refusal(502, `the server's host cannot resolve the name (${code})`, "check the name's spelling");
  }
  if (/CERT|SIGNATURE|ISSUER/.test(code)) {
    const hint = "if a private authority signed it, add that to the server's host, or to NODE_EXTRA_CA_CERTS";
    return new Refusal(502, `its certificate is not trusted (${code})`, hint);
  }
  return new Refusal(502, `the upstream failed (${code})`, "check that it is up, and try again");
}
